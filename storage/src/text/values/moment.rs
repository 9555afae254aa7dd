//! Dates and times in their common spellings.

use tarn_types::datetime::{Civil, MICROS_PER_DAY, MICROS_PER_SECOND, MONTH_NAMES};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    pub year: u32,
    pub month: u32,
    pub day: u32,
    /// Whether `day` is only the number that came first, and may be the month.
    pub is_open: bool,
    /// In microseconds.
    pub time: Option<i64>,
    /// In seconds east of Greenwich.
    pub offset: Option<i32>,
}

impl Moment {
    /// The year must have four digits: with two, any of the numbers could be it.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut rest = Rest(text);
        let mut moment = rest.date()?;
        if !rest.0.is_empty() {
            (rest.eat(b"T") || rest.eat(b" ") || rest.eat(b", ")).then_some(())?;
            moment.time = Some(rest.clock()?);
        }
        if !rest.0.is_empty() {
            rest.eat(b" ");
            moment.offset = Some(rest.zone()?);
        }
        rest.0.is_empty().then_some(moment)
    }

    /// The days since 1970, if there is such a date.
    pub fn days(&self, order: Order) -> Option<i64> {
        let is_swapped = self.is_open && order == Order::MonthFirst;
        let (month, day) = if is_swapped { (self.day, self.month) } else { (self.month, self.day) };
        Civil::new(self.year as i32, month, day).filter(|_| self.year > 0).map(Civil::to_days)
    }

    pub fn needs_order(&self) -> bool {
        self.is_open && self.day != self.month
    }

    /// The time on the clock, whatever its zone.
    pub fn local(&self, order: Order) -> Option<i64> {
        Some(self.days(order)? * MICROS_PER_DAY + self.time.unwrap_or(0))
    }
}

/// Only with seconds, since `10:30` may as well be a score or a duration.
pub(super) fn is_time(text: &[u8]) -> bool {
    let mut rest = Rest(text);
    text.iter().filter(|&&byte| byte == b':').count() == 2 && rest.clock().is_some() && rest.0.is_empty()
}

/// The microseconds since midnight. `is_afternoon` is known on a 12-hour clock.
pub(super) fn time_of([hour, minute, second, micros]: [u32; 4], is_afternoon: Option<bool>) -> Option<i64> {
    let hour = match is_afternoon {
        Some(is_afternoon) if (1..=12).contains(&hour) => hour % 12 + 12 * u32::from(is_afternoon),
        Some(_) => return None,
        None => hour,
    };
    let seconds = i64::from((hour * 60 + minute) * 60 + second);
    (hour < 24 && minute < 60 && second < 60).then_some(seconds * MICROS_PER_SECOND + i64::from(micros))
}

/// What is left to read of a value.
pub(super) struct Rest<'a>(pub &'a [u8]);

impl Rest<'_> {
    pub fn eat(&mut self, expected: &[u8]) -> bool {
        let is_next = self.0.get(..expected.len()).is_some_and(|next| next.eq_ignore_ascii_case(expected));
        self.0 = &self.0[if is_next { expected.len() } else { 0 }..];
        is_next
    }

    fn require(&mut self, expected: u8) -> Option<()> {
        self.0 = self.0.strip_prefix(&[expected])?;
        Some(())
    }

    fn digits_ahead(&self) -> usize {
        self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    pub fn number(&mut self, fewest: usize, most: usize) -> Option<u32> {
        let (digits, rest) = self.0.split_at(self.digits_ahead().min(most));
        self.0 = rest;
        (digits.len() >= fewest).then(|| digits.iter().fold(0, |all, digit| all * 10 + u32::from(digit - b'0')))
    }

    /// The place of one of `names`, written whole or as its first three letters.
    pub fn name(&mut self, names: &[&str]) -> Option<u32> {
        let found = names.iter().position(|name| self.eat(name.as_bytes()) || self.eat(&name.as_bytes()[..3]))?;
        Some(found as u32 + 1)
    }

    fn date(&mut self) -> Option<Moment> {
        let date = |year, month, day| Some(Moment { year, month, day, ..Moment::default() });
        let digits = self.digits_ahead();
        if digits == 0 {
            let month = self.name(&MONTH_NAMES)?;
            let day = self.require(b' ').and_then(|()| self.number(1, 2))?;
            (self.eat(b", ") || self.eat(b" ")).then_some(())?;
            return date(self.number(4, 4)?, month, day);
        }
        let first = self.number(1, 4).filter(|_| matches!(digits, 1 | 2 | 4))?;
        let mark = *self.0.first().filter(|mark| b"-/. ".contains(mark))?;
        self.require(mark)?;
        // `2024.1.5` is a version.
        let fewest = if digits == 4 && mark == b'.' { 2 } else { 1 };
        let is_named = self.digits_ahead() == 0 || mark == b' ';
        let second = if is_named { self.name(&MONTH_NAMES)? } else { self.number(fewest, 2)? };
        self.require(mark)?;
        if digits == 4 {
            return date(first, second, self.number(fewest, 2)?);
        }
        // Wherever dates are written with points, the day comes first.
        Some(Moment { is_open: !is_named && mark != b'.', ..date(self.number(4, 4)?, second, first)? })
    }

    fn clock(&mut self) -> Option<i64> {
        let hour = self.number(1, 2)?;
        let minute = self.require(b':').and_then(|()| self.number(2, 2))?;
        let second = if self.eat(b":") { Some(self.number(2, 2)?) } else { None };
        let micros = if second.is_some() && (self.eat(b".") || self.eat(b",")) { self.fraction()? } else { 0 };
        time_of([hour, minute, second.unwrap_or(0), micros], self.is_afternoon())
    }

    /// In microseconds, rounded.
    pub fn fraction(&mut self) -> Option<u32> {
        let digits = self.digits_ahead();
        let tenths = self.number(1, 7)? * 10u32.pow(7 - digits.min(7) as u32);
        self.0 = &self.0[digits.saturating_sub(7)..];
        Some((tenths + 5) / 10)
    }

    pub fn is_afternoon(&mut self) -> Option<bool> {
        ["am", "pm", " am", " pm"].iter().position(|half| self.eat(half.as_bytes())).map(|at| at % 2 == 1)
    }

    pub fn zone(&mut self) -> Option<i32> {
        if self.eat(b"Z") || self.eat(b"UTC") || self.eat(b"GMT") {
            return Some(0);
        }
        let sign = if self.eat(b"-") { -1 } else { self.require(b'+').map(|()| 1)? };
        let hours = self.number(2, 2)?;
        let minutes = if self.eat(b":") || self.digits_ahead() > 0 { self.number(2, 2)? } else { 0 };
        (hours < 16 && minutes < 60).then_some(sign * (hours * 60 + minutes) as i32 * 60)
    }
}
