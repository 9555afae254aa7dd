//! `to_number`.

use tarn_macros::scalar;
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState};

use super::number_output::power_of_ten;
use super::number_template::{Item, Sign, Template};
use super::roman;

/// Reads a number by a template.
#[scalar("to_number(text, text) -> numeric", example("to_number('1,234.5-', '9G999D9S')", "-1234.5"))]
fn to_number(text: &str, #[prepare(Template::parse)] template: &Template) -> Result<Option<Numeric>> {
    if template.items.is_empty() {
        return Ok(None);
    }
    if template.has(Item::Exponent) {
        return Err(Error::unsupported("\"EEEE\" for input"));
    }
    let mut reader = Reader { rest: text, template, digits: String::new(), decimals: None, sign: None };
    for &item in &template.items {
        if !reader.rest.is_empty() {
            reader.item(item)?;
        }
    }
    let number = Numeric::parse(&format!("{}{}", reader.sign.unwrap_or(' '), reader.digits))?;
    if template.is_roman() {
        return Ok(Some(number));
    }
    let scale = reader.decimals.unwrap_or(0) as i32;
    let number = number.fit((template.whole as u32 + scale as u32).max(1), scale)?;
    if template.shift == 0 {
        return Ok(Some(number));
    }
    // PostgreSQL multiplies by a power, which it computes to 16 significant digits.
    let shift = template.shift as i32;
    number.mul(&power_of_ten(-shift)?.round(16 + shift)?).map(Some)
}

struct Reader<'a> {
    rest: &'a str,
    template: &'a Template,
    /// The digits and the point.
    digits: String,
    /// How many digits follow the point, once it has been read.
    decimals: Option<usize>,
    sign: Option<char>,
}

impl Reader<'_> {
    fn eat(&mut self, accept: impl Fn(char) -> bool) -> Option<char> {
        let next = self.rest.chars().next().filter(|&next| accept(next))?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    /// Skips a character that is no part of a number.
    fn skip_other(&mut self) {
        self.eat(|next| !"0123456789.,+-".contains(next));
    }

    fn eat_sign(&mut self, signs: &str) -> bool {
        let sign = self.eat(|next| signs.contains(next));
        self.sign = sign.map(|sign| if sign == '+' { '+' } else { '-' }).or(self.sign);
        sign.is_some()
    }

    fn item(&mut self, item: Item) -> Result<()> {
        match item {
            Item::Digit { .. } | Item::Point if !self.template.is_roman() => self.place(),
            Item::Separator if !self.template.is_trimmed => _ = self.eat(|next| next == ','),
            Item::Minus if self.eat_sign("-") => {}
            Item::Plus if self.eat_sign("+") => {}
            Item::PlusOrMinus if self.eat_sign("+-") => {}
            Item::Currency | Item::Minus | Item::Plus | Item::PlusOrMinus => self.skip_other(),
            Item::Ordinal(_) if !self.template.has(Item::Point) => (0..2).for_each(|_| self.skip_other()),
            Item::Roman(_) => {
                self.rest = self.rest.trim_ascii_start();
                let number = roman::take(&mut self.rest)
                    .ok_or_else(|| Error::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid Roman numeral"))?;
                self.digits = number.to_string();
            }
            Item::Literal(_) => _ = self.eat(|_| true),
            _ => {}
        }
        Ok(())
    }

    /// Reads what stands in the place of a digit or the point, with any sign next to it.
    fn place(&mut self) {
        let template = self.template;
        self.eat(|next| next == ' ');
        if self.sign.is_none() && !self.has_digits() {
            self.eat_sign(if template.sign == Sign::Brackets { "+-<" } else { "+-" });
        }
        let Some(next) = self.eat(|_| true) else { return };
        let is_digit = next.is_ascii_digit();
        let is_read = match self.decimals {
            Some(decimals) if is_digit && decimals == template.decimals => return,
            Some(_) => is_digit,
            None => is_digit || (next == '.' && template.has(Item::Point)),
        };
        if is_read {
            self.digits.push(next);
            self.decimals = if is_digit { self.decimals.map(|decimals| decimals + 1) } else { Some(0) };
        }
        if self.sign.is_none() && self.has_digits() {
            let has_placed_sign = template.sign == Sign::Placed || template.has(Item::Plus);
            if is_read && template.has(Item::Sign) {
                self.eat_sign("+-");
            } else if has_placed_sign && "+-".contains(next) {
                self.sign = Some(next);
            }
        }
    }

    fn has_digits(&self) -> bool {
        self.digits.len() > usize::from(self.decimals.is_some())
    }
}
