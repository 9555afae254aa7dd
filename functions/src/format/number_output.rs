//! `to_char` for numbers.

use std::fmt::Write;

use tarn_macros::scalar;
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState};

use super::number_template::{Item, Sign, Template};
use super::{ordinal, roman};
use crate::math::{Float, Integer};

/// Writes a number by a template, such as `FM999,990.00`.
#[scalar("to_char(numeric, text) -> text", example("to_char(-1234.5, 'FM9,999.00PR')", "<1,234.50>"))]
fn numeric_to_char(value: Numeric, #[prepare(Template::parse)] template: &Template, out: &mut String) -> Result<()> {
    if template.has(Item::Exponent) {
        return write_scientific(&value, template, out);
    }
    let shifted = if template.shift == 0 { value } else { value.mul(&power_of_ten(template.shift as i32)?)? };
    lay_out(&shifted.round(template.decimals as i32)?.to_string(), template.decimals, template, out)
}

/// The same, for an integer.
#[scalar("to_char(int4, text) -> text", "to_char(int8, text) -> text", example("to_char(2024, 'FMRN')", "MMXXIV"))]
fn integer_to_char(
    value: impl Integer,
    #[prepare(Template::parse)] template: &Template,
    out: &mut String,
) -> Result<()> {
    numeric_to_char(value.into().into(), template, out)
}

/// The same, for a float, which shows no more digits than it holds.
#[scalar(
    "to_char(float4, text) -> text",
    "to_char(float8, text) -> text",
    example("to_char(-0.000125::float8, '9.99EEEE')", "-1.25e-04")
)]
fn float_to_char<T: Float>(value: T, #[prepare(Template::parse)] template: &Template, out: &mut String) -> Result<()> {
    let value = value.into() * 10f64.powi(template.shift as i32);
    if template.has(Item::Exponent) {
        if !value.is_finite() {
            return write_scientific(&Numeric::from_f64(value), template, out);
        }
        let text = format!("{value:.*e}", template.decimals.min(u16::MAX as usize - 1));
        let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        write_exponential(mantissa, exponent.parse().unwrap_or(0), out);
        return Ok(());
    }
    let held = if size_of::<T>() == size_of::<f32>() { f32::DIGITS } else { f64::DIGITS };
    let written = |value: f64, decimals: usize| match value.is_finite() {
        true => format!("{value:.decimals$}"),
        false => Numeric::from_f64(value).to_string(),
    };
    let decimals = template.decimals.min((held as usize).saturating_sub(written(value.abs(), 0).len()));
    lay_out(&written(value, decimals), decimals, template, out)
}

pub fn power_of_ten(exponent: i32) -> Result<Numeric> {
    Numeric::parse(&format!("1e{exponent}"))
}

fn write_scientific(value: &Numeric, template: &Template, out: &mut String) -> Result<()> {
    if !value.is_finite() {
        _ = write!(out, " {}.{}", "#".repeat(template.whole), "#".repeat(template.decimals + 4));
        return Ok(());
    }
    let exponent = value.exponent().unwrap_or(0);
    let kept = value.round(template.decimals as i32 - exponent)?;
    let digits = kept.mul(&power_of_ten(template.decimals as i32 - exponent.min(0))?)?;
    let digits = digits.div_trunc(&power_of_ten(exponent.max(0))?)?;
    write_exponential(&digits.mul(&power_of_ten(-(template.decimals as i32))?)?.to_string(), exponent, out);
    Ok(())
}

fn write_exponential(mantissa: &str, exponent: i32, out: &mut String) {
    _ = write!(out, "{}{mantissa}e{exponent:+03}", if mantissa.starts_with('-') { "" } else { " " });
}

/// Writes a number that has been rounded to `decimals`, which are the template's or fewer.
fn lay_out(number: &str, decimals: usize, template: &Template, out: &mut String) -> Result<()> {
    let (is_negative, digits) = (number.starts_with('-'), number.trim_start_matches('-'));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let overflow = (whole.len() > template.whole).then(|| "#".repeat(template.whole + decimals));
    let (whole, fraction) = overflow.as_ref().map_or((whole, fraction), |marks| marks.split_at(template.whole));
    let layout = Layout::new(template, is_negative, whole, fraction);
    let mut cursor = Cursor { place: 0, has_digits: false, has_sign: template.sign == Sign::Placed };
    for &item in &template.items {
        match item {
            Item::Digit { .. } | Item::Point => layout.write_place(item, &mut cursor, out),
            Item::Separator if cursor.has_digits => out.push(','),
            Item::Separator => layout.pad(out),
            Item::Currency => out.push(' '),
            Item::Minus | Item::PlusOrMinus if is_negative => out.push('-'),
            Item::Plus | Item::PlusOrMinus if !is_negative => out.push('+'),
            Item::Minus | Item::Plus => layout.pad(out),
            Item::Roman(case) => {
                let (start, width) = (out.len(), if template.is_trimmed { 0 } else { roman::MAX_LENGTH });
                let numeral = number.parse().ok().and_then(roman::write);
                _ = write!(out, "{:>width$}", numeral.unwrap_or_else(|| "#".repeat(roman::MAX_LENGTH)));
                case.apply(out, start);
            }
            Item::Ordinal(_) if is_negative || overflow.is_some() || template.has(Item::Point) => {}
            Item::Ordinal(_) if whole.starts_with(char::is_alphabetic) => {
                return Err(Error::new(SqlState::INVALID_TEXT_REPRESENTATION, format!("\"{whole}\" is not a number")));
            }
            Item::Ordinal(case) => out.push_str(ordinal(whole, case)),
            Item::Literal(character) => out.push(character),
            _ => {}
        }
    }
    Ok(())
}

/// How a number falls on the places of a template, which are its digits and its point.
struct Layout<'a> {
    template: &'a Template,
    is_negative: bool,
    whole: &'a str,
    fraction: &'a str,
    /// The first place that shows something, and the one after the last.
    start: usize,
    end: usize,
}

struct Cursor {
    place: usize,
    has_digits: bool,
    has_sign: bool,
}

impl<'a> Layout<'a> {
    fn new(template: &'a Template, is_negative: bool, whole: &'a str, fraction: &'a str) -> Self {
        let places = || template.items.iter().filter(|item| matches!(item, Item::Digit { .. } | Item::Point));
        let zeros = || places().enumerate().filter(|(_, item)| **item == Item::Digit { is_zero: true }).map(|it| it.0);
        let shown = if template.is_trimmed { fraction.trim_end_matches('0') } else { fraction };
        let point = usize::from(!fraction.is_empty() || (whole.starts_with('#') && template.decimals > 0));
        let last_zero = zeros().last().map_or(0, |place| place + 1);
        let end = (template.whole + point + shown.len()).max(last_zero).min(template.whole + point + fraction.len());
        // A lone zero before the point is left out, unless nothing else would be shown.
        let omits_zero = whole == "0" && !fraction.is_empty() && (!template.is_trimmed || end > template.whole + 1);
        let first_digit = template.whole - if omits_zero { 0 } else { whole.len() };
        let start = zeros().next().map_or(first_digit, |first_zero| first_zero.min(first_digit));
        Self { template, is_negative, whole, fraction, start, end }
    }

    fn pad(&self, out: &mut String) {
        out.extend((!self.template.is_trimmed).then_some(' '));
    }

    fn write_place(&self, item: Item, cursor: &mut Cursor, out: &mut String) {
        let (place, point) = (cursor.place, self.template.whole);
        cursor.place += 1;
        if place < self.start {
            return self.pad(out);
        }
        if !std::mem::replace(&mut cursor.has_sign, true) {
            self.write_sign(false, out);
        }
        if place < self.end {
            let digit = match place.checked_sub(point) {
                _ if item == Item::Point => Some(b'.'),
                Some(decimal) => self.fraction.as_bytes().get(decimal - 1).copied(),
                None => (place + self.whole.len()).checked_sub(point).map(|at| self.whole.as_bytes()[at]),
            };
            out.push(digit.unwrap_or(b'0').into());
            cursor.has_digits |= item != Item::Point;
        }
        if place + 1 == self.end {
            self.write_sign(true, out);
        }
    }

    fn write_sign(&self, is_after: bool, out: &mut String) {
        match (self.template.sign, is_after, self.is_negative) {
            (Sign::Plain | Sign::Leading, false, true) | (Sign::Trailing, true, true) => out.push('-'),
            (Sign::Leading, false, false) | (Sign::Trailing, true, false) => out.push('+'),
            (Sign::Brackets, _, true) => out.push(if is_after { '>' } else { '<' }),
            (Sign::Brackets, _, false) | (Sign::Plain, false, false) => self.pad(out),
            _ => {}
        }
    }
}
