//! Reads intervals in PostgreSQL's verbose form, the SQL standard's, and ISO 8601's.

use super::datetime_tokens::{Fault, Parsed, Token, integer, parse_clock, split_fraction, tokenize};
use crate::Result;
use crate::datetime::{
    Interval, IntervalStyle, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, out_of_range,
};

/// A unit of an interval, from the smallest up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IntervalUnit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Year,
    Decade,
    Century,
    Millennium,
}

use IntervalUnit as Unit;

impl IntervalUnit {
    /// The unit that a lowercase word names. Only its first ten letters count, as in PostgreSQL.
    pub fn from_name(word: &str) -> Option<Self> {
        Some(match word.get(..10).unwrap_or(word) {
            "us" | "usec" | "usecs" | "usecond" | "useconds" | "microsecon" => Self::Microsecond,
            "ms" | "msec" | "msecs" | "msecond" | "mseconds" | "millisecon" => Self::Millisecond,
            "s" | "sec" | "secs" | "second" | "seconds" => Self::Second,
            "m" | "min" | "mins" | "minute" | "minutes" => Self::Minute,
            "h" | "hr" | "hrs" | "hour" | "hours" => Self::Hour,
            "d" | "day" | "days" => Self::Day,
            "w" | "week" | "weeks" => Self::Week,
            "mon" | "mons" | "month" | "months" => Self::Month,
            "y" | "yr" | "yrs" | "year" | "years" => Self::Year,
            "dec" | "decs" | "decade" | "decades" => Self::Decade,
            "c" | "cent" | "century" | "centuries" => Self::Century,
            "mil" | "mils" | "millennia" | "millennium" => Self::Millennium,
            _ => return None,
        })
    }

    /// One of the unit.
    fn length(self) -> Interval {
        let (months, days, micros) = match self {
            Self::Microsecond => (0, 0, 1),
            Self::Millisecond => (0, 0, 1000),
            Self::Second => (0, 0, MICROS_PER_SECOND),
            Self::Minute => (0, 0, MICROS_PER_MINUTE),
            Self::Hour => (0, 0, MICROS_PER_HOUR),
            Self::Day => (0, 1, 0),
            Self::Week => (0, 7, 0),
            Self::Month => (1, 0, 0),
            Self::Year => (12, 0, 0),
            Self::Decade => (120, 0, 0),
            Self::Century => (1200, 0, 0),
            Self::Millennium => (12_000, 0, 0),
        };
        Interval::new(months, days, micros)
    }

    /// Drops whatever is smaller than the unit. Seconds keep their fraction.
    fn truncate(self, Interval { months, days, micros }: Interval) -> Interval {
        let length = self.length();
        match self {
            _ if self >= Self::Month => Interval::new(months - months % length.months, 0, 0),
            Self::Week | Self::Day => Interval::new(months, days, 0),
            Self::Hour | Self::Minute => Interval::new(months, days, micros - micros % length.micros),
            _ => Interval::new(months, days, micros),
        }
    }
}

/// Reads the text of `INTERVAL 'text' first TO last`. A bare number counts in `last`, and smaller units are dropped.
/// Without a qualifier, both are seconds.
pub fn parse_interval(text: &str, first: IntervalUnit, last: IntervalUnit, style: IntervalStyle) -> Result<Interval> {
    let interval = match text.strip_prefix('P') {
        Some(designators) => read_iso(designators),
        None => read_words(&text.to_ascii_lowercase(), first, last, style),
    };
    let interval = interval.map_err(|fault| fault.report("interval", text))?;
    Ok(if interval.is_finite() { last.truncate(interval) } else { interval })
}

/// A number as its whole part and its fraction, which have the same sign.
#[derive(Clone, Copy)]
struct Quantity(i128, f64);

impl Quantity {
    fn parse(negative: bool, number: &str) -> Parsed<Self> {
        let (whole, fraction) = split_fraction(number)?;
        let whole = if whole.is_empty() && fraction.is_some() { 0 } else { integer::<u64>(whole)?.into() };
        let fraction = fraction.unwrap_or(0.0);
        Ok(if negative { Self(-whole, -fraction) } else { Self(whole, fraction) })
    }

    /// Takes a number in any form that a float has, and with no more precision.
    fn take_float(text: &mut &str) -> Parsed<Self> {
        const MAX_EXACT: f64 = 1e15;
        let continues = |&(at, next): &(usize, char)| {
            matches!(next, '0'..='9' | '.' | 'e' | 'E')
                || (at == 0 && next == '-')
                || (matches!(next, '+' | '-') && text[..at].ends_with(['e', 'E']))
        };
        let (number, rest) = text.split_at(text.char_indices().take_while(continues).count());
        let value: f64 = number.parse().map_err(|_| Fault::Syntax)?;
        *text = rest;
        if value.abs() > MAX_EXACT { Err(Fault::FieldOverflow) } else { Ok(Self(value as i128, value.fract())) }
    }
}

#[derive(Default)]
struct Sum {
    years: i128,
    months: i128,
    days: i128,
    micros: i128,
    /// A bit for each unit that has been given.
    seen: u16,
}

impl Sum {
    fn claim(&mut self, units: &[Unit]) -> Parsed<()> {
        let bits = units.iter().fold(0, |bits, &unit| bits | 1 << unit as u16);
        let repeated = self.seen & bits != 0;
        self.seen |= bits;
        if repeated { Err(Fault::Syntax) } else { Ok(()) }
    }

    /// Adds a quantity. A fraction of years rounds to months, and any other spills into days and microseconds.
    fn add(&mut self, Quantity(whole, fraction): Quantity, unit: Unit) -> Parsed<()> {
        let length = unit.length();
        self.years += whole * i128::from(length.months / 12);
        self.months += whole * i128::from(length.months % 12);
        self.days += whole * i128::from(length.days);
        self.micros += whole * i128::from(length.micros);
        if unit >= Unit::Year {
            self.months += (fraction * f64::from(length.months)).round_ties_even() as i128;
            return self.check();
        }
        let days = fraction * f64::from(length.months * Interval::DAYS_PER_MONTH + length.days);
        let micros = days.fract() * MICROS_PER_DAY as f64 + fraction * length.micros as f64;
        self.days += days as i128;
        self.micros += micros as i128 + if micros.fract().abs() > 0.5 { micros.signum() as i128 } else { 0 };
        self.check()
    }

    fn check(&self) -> Parsed<()> {
        let counts_fit = [self.years, self.months, self.days].into_iter().all(|count| i32::try_from(count).is_ok());
        if counts_fit && i64::try_from(self.micros).is_ok() { Ok(()) } else { Err(Fault::FieldOverflow) }
    }

    /// Adds a token that is a number, a clock or `years-months`, and gives the unit of a bare number before it.
    fn add_token(&mut self, negative: bool, text: &str, unit: Option<Unit>, minutes_first: bool) -> Parsed<Unit> {
        let sign = if negative { -1 } else { 1 };
        if text.contains(':') {
            self.claim(&[Unit::Hour, Unit::Minute, Unit::Second, Unit::Millisecond, Unit::Microsecond])?;
            self.micros += sign * i128::from(parse_clock(text, minutes_first)?);
            return Ok(Unit::Day);
        }
        if let Some((years, months)) = text.split_once('-') {
            self.claim(&[Unit::Month])?;
            self.months += sign * year_months(years, months)?;
            return Ok(Unit::Month);
        }
        let (unit, quantity) = (unit.ok_or(Fault::Syntax)?, Quantity::parse(negative, text)?);
        self.add(quantity, unit)?;
        self.claim(&[unit])?;
        if unit == Unit::Second && quantity.1 != 0.0 {
            self.claim(&[Unit::Millisecond, Unit::Microsecond])?;
        }
        Ok(if unit == Unit::Hour { Unit::Day } else { unit })
    }

    fn finish(self, sign: i128) -> Parsed<Interval> {
        let [years, months, days, micros] = [self.years, self.months, self.days, self.micros].map(|field| sign * field);
        Self { years, months, days, micros, ..self }.check()?;
        let months = i32::try_from(years * 12 + months).map_err(|_| Fault::Other(out_of_range("interval")))?;
        Ok(Interval::new(months, days as i32, micros as i64))
    }
}

fn year_months(years: &str, months: &str) -> Parsed<i128> {
    let (years, months) = (integer::<i64>(years)?, integer::<i64>(months)?);
    if months < 12 { Ok(i128::from(years) * 12 + i128::from(months)) } else { Err(Fault::FieldOverflow) }
}

/// Reads from right to left, since a unit follows its number.
fn read_words(text: &str, first: Unit, last: Unit, style: IntervalStyle) -> Parsed<Interval> {
    let tokens = tokenize(text, |word| matches!(word, "y" | "mon" | "d" | "h" | "m" | "s" | "dec"))?;
    let (sign, tokens) = match &tokens[..] {
        [Token::Word("infinity") | Token::Signed(false, "infinity")] => return Ok(Interval::INFINITY),
        [Token::Signed(true, "infinity")] => return Ok(Interval::NEG_INFINITY),
        [rest @ .., Token::Word("ago")] => (-1, rest),
        all => (1, all),
    };
    let all_negative = style == IntervalStyle::Standard
        && matches!(tokens, [Token::Signed(true, _), rest @ ..] if !rest.iter().any(|it| matches!(it, Token::Signed(..))));
    let minutes_first = (first, last) == (Unit::Minute, Unit::Second);
    let (mut sum, mut unit, mut awaits_number) = (Sum::default(), (sign > 0).then_some(last), false);
    for token in tokens.iter().rev() {
        unit = Some(match *token {
            Token::Word(_) if awaits_number => return Err(Fault::Syntax),
            Token::Word(word) => Unit::from_name(word).ok_or(Fault::Syntax)?,
            Token::Signed(negative, text) => sum.add_token(negative, text, unit, minutes_first)?,
            Token::Number(text) | Token::Clock(text) | Token::Compound(text) => {
                sum.add_token(all_negative, text, unit, minutes_first)?
            }
        });
        awaits_number = matches!(token, Token::Word(_));
    }
    if awaits_number || sum.seen == 0 { Err(Fault::Syntax) } else { sum.finish(sign) }
}

/// Reads what follows the `P` of an ISO 8601 duration.
fn read_iso(text: &str) -> Parsed<Interval> {
    const DATE: [(char, Unit); 4] = [('Y', Unit::Year), ('M', Unit::Month), ('D', Unit::Day), ('W', Unit::Week)];
    const TIME: [(char, Unit); 3] = [('H', Unit::Hour), ('M', Unit::Minute), ('S', Unit::Second)];
    if text.is_empty() {
        return Err(Fault::Syntax);
    }
    let (mut sum, (date, time)) = (Sum::default(), text.split_once('T').unwrap_or((text, "")));
    read_iso_half(date, &DATE, '-', &mut sum)?;
    read_iso_half(time, &TIME, ':', &mut sum)?;
    sum.finish(1)
}

/// Reads the date or the time: numbers with designators, or up to three in order, run together or with a separator.
fn read_iso_half(mut text: &str, units: &[(char, Unit)], separator: char, sum: &mut Sum) -> Parsed<()> {
    if text.is_empty() || text.ends_with(char::is_alphabetic) {
        while !text.is_empty() {
            let quantity = Quantity::take_float(&mut text)?;
            let &(_, unit) = units.iter().find(|(letter, _)| text.starts_with(*letter)).ok_or(Fault::Syntax)?;
            sum.add(quantity, unit)?;
            text = &text[1..];
        }
        return Ok(());
    }
    let digits = text.trim_start_matches('-').bytes().take_while(u8::is_ascii_digit).count();
    let Quantity(first, fraction) = Quantity::take_float(&mut text)?;
    if text.is_empty() && digits == if separator == '-' { 8 } else { 6 } {
        let parts = [Quantity(first / 10_000, 0.0), Quantity(first / 100 % 100, 0.0), Quantity(first % 100, fraction)];
        return parts.into_iter().zip(units).try_for_each(|(part, &(_, unit))| sum.add(part, unit));
    }
    sum.add(Quantity(first, fraction), units[0].1)?;
    for &(_, unit) in &units[1..3] {
        let Some(rest) = text.strip_prefix(separator) else { break };
        text = rest;
        sum.add(Quantity::take_float(&mut text)?, unit)?;
    }
    if text.is_empty() { Ok(()) } else { Err(Fault::Syntax) }
}
