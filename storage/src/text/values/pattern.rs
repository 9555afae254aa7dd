//! The options `dateformat` and `timestampformat`, as `strftime`, Java or `to_date` would spell them.

use tarn_types::datetime::{MONTH_NAMES, WEEKDAY_NAMES};

use super::moment::{Moment, Order, Rest, time_of};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Year,
    ShortYear,
    Month,
    MonthName,
    Day,
    Weekday,
    Hour,
    Minute,
    Second,
    Fraction,
    Meridiem,
    Zone,
    Literal(u8),
}

use Part::*;

/// Each before those that it begins with. Case is ignored.
#[rustfmt::skip]
const LETTERS: [(&str, Part); 26] = [
    ("yyyy", Year), ("uuuu", Year), ("yy", ShortYear), ("month", MonthName), ("mon", MonthName), ("mmmm", MonthName),
    ("mmm", MonthName), ("mi", Minute), ("mm", Month), ("ms", Fraction), ("m", Month), ("dd", Day), ("d", Day),
    ("eeee", Weekday), ("eee", Weekday), ("hh24", Hour), ("hh12", Hour), ("hh", Hour), ("h", Hour), ("ss", Second),
    ("us", Fraction), ("am", Meridiem), ("a", Meridiem), ("xxx", Zone), ("x", Zone), ("z", Zone),
];

#[derive(Clone, Debug)]
pub(crate) struct Pattern(Vec<Part>);

impl Pattern {
    /// It must have a year, a month and a day.
    pub fn new(text: &str) -> Option<Self> {
        let parts = if text.contains('%') { percent_parts(text)? } else { letter_parts(text)? };
        let has = |any: &[Part]| parts.iter().any(|part| any.contains(part));
        (has(&[Year, ShortYear]) && has(&[Month, MonthName]) && has(&[Day])).then_some(Self(parts))
    }

    /// What it says of other dates that end with their year.
    pub fn order(&self) -> Option<Order> {
        match self.0.iter().find(|part| matches!(part, Year | ShortYear | Month | Day))? {
            Day => Some(Order::DayFirst),
            Month => Some(Order::MonthFirst),
            _ => None,
        }
    }

    pub(super) fn parse(&self, text: &[u8]) -> Option<Moment> {
        /// As in POSIX, years from this one on are in the twentieth century.
        const PIVOT: u32 = 69;
        let (mut rest, mut moment) = (Rest(text), Moment::default());
        let (mut clock, mut is_afternoon) = ([0; 4], None);
        for (at, part) in self.0.iter().enumerate() {
            // Numbers that touch can be told apart only by their lengths.
            let touches =
                |other: Option<&Part>| other.is_some_and(|other| !matches!(other, Literal(_) | MonthName | Meridiem));
            let fewest = if touches(self.0.get(at + 1)) || touches(self.0[..at].last()) { 2 } else { 1 };
            match part {
                Year => moment.year = rest.number(4, 4)?,
                ShortYear => {
                    moment.year = rest.number(2, 2).map(|year| year + if year < PIVOT { 2000 } else { 1900 })?
                }
                Month => moment.month = rest.number(fewest, 2)?,
                MonthName => moment.month = rest.name(&MONTH_NAMES)?,
                Day => moment.day = rest.number(fewest, 2)?,
                Weekday => _ = rest.name(&WEEKDAY_NAMES)?,
                Hour => clock[0] = rest.number(fewest, 2)?,
                Minute => clock[1] = rest.number(fewest, 2)?,
                Second => clock[2] = rest.number(fewest, 2)?,
                Fraction => clock[3] = rest.fraction()?,
                Meridiem => is_afternoon = Some(rest.is_afternoon()?),
                Zone => moment.offset = Some(rest.zone()?),
                Literal(byte) => rest.eat(&[*byte]).then_some(())?,
            }
        }
        if self.0.contains(&Hour) {
            moment.time = Some(time_of(clock, is_afternoon)?);
        }
        rest.0.is_empty().then_some(moment)
    }
}

fn percent_parts(text: &str) -> Option<Vec<Part>> {
    let text = text.replace("%-", "%").replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S");
    let (mut bytes, mut parts) = (text.bytes(), Vec::new());
    while let Some(byte) = bytes.next() {
        parts.push(match (byte == b'%').then(|| bytes.next()) {
            None => Literal(byte),
            Some(letter) => match letter? {
                b'Y' => Year,
                b'y' => ShortYear,
                b'm' => Month,
                b'b' | b'B' => MonthName,
                b'd' | b'e' => Day,
                b'a' | b'A' => Weekday,
                b'H' | b'I' => Hour,
                b'M' => Minute,
                b'S' => Second,
                b'f' | b'g' | b'n' => Fraction,
                b'p' => Meridiem,
                b'z' | b'Z' => Zone,
                b'%' => Literal(b'%'),
                _ => return None,
            },
        });
    }
    Some(parts)
}

fn letter_parts(text: &str) -> Option<Vec<Part>> {
    let (mut rest, mut parts, mut is_quoted) = (Rest(text.as_bytes()), Vec::new(), false);
    while let Some(&byte) = rest.0.first() {
        let previous = parts.iter().rfind(|part| !matches!(part, Literal(_))).copied();
        if rest.eat(b"'") || rest.eat(b"\"") {
            is_quoted = !is_quoted;
        } else if is_quoted || byte == b'T' || !byte.is_ascii_alphabetic() && !b"[]".contains(&byte) {
            rest.0 = &rest.0[1..];
            parts.push(Literal(byte));
        } else if previous == Some(Second) && rest.eat(b"S") {
            while rest.eat(b"S") {}
            parts.push(Fraction);
        } else {
            // Only its place tells a minute from a month, since people write either in either case.
            let part = LETTERS.iter().find(|(letters, _)| rest.eat(letters.as_bytes()))?.1;
            parts.push(if part == Month && previous == Some(Hour) { Minute } else { part });
        }
    }
    Some(parts)
}
