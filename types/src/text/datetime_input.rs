//! Reads dates, times and timestamps. Where the order of fields is ambiguous, the session's style decides.

use super::datetime_tokens::{Fault, Parsed, Token, clock_micros, integer, parse_clock, split_fraction, tokenize};
use crate::datetime::{
    Civil, DateOrder, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_SECOND, MONTH_NAMES, UNIX_EPOCH_JULIAN_DAY,
    WEEKDAY_NAMES, ZonedTime, checked_date, join_timestamp, split_timestamp,
};
use crate::{Error, Result, SqlState, Zone};

/// What input may leave unsaid.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub zone: &'a Zone,
    /// The `timestamptz` that `now` and `today` refer to.
    pub now: &'a dyn Fn() -> i64,
}

impl Setting<'_> {
    fn today(self) -> Parsed<i64> {
        Ok(split_timestamp(self.zone.to_local((self.now)()).map_err(Fault::Other)?).0.into())
    }
}

pub(super) fn parse_date(text: &str, setting: Setting) -> Result<i32> {
    if let Some(date) = plain_date(text) {
        return Ok(date);
    }
    let date = Fields::read(text, false, setting).and_then(|fields| match fields.infinity {
        Some(negative) => Ok(if negative { i32::MIN } else { i32::MAX }),
        None => checked_date(fields.days()?).map_err(|_| Fault::Range),
    });
    date.map_err(|fault| fault.report("date", text))
}

/// Reads `yyyy-mm-dd`, which nearly all dates are, without tokenizing.
fn plain_date(text: &str) -> Option<i32> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text.as_bytes() else { return None };
    let year = integer(&text[..4]).ok().filter(|&year| year > 0)?;
    Some(Civil::new(year, integer(&text[5..7]).ok()?, integer(&text[8..]).ok()?)?.to_days() as i32)
}

pub(super) fn parse_time(text: &str, setting: Setting) -> Result<i64> {
    Ok(read_time(text, setting).map_err(|fault| fault.report("time", text))?.time)
}

pub(super) fn parse_zoned_time(text: &str, setting: Setting) -> Result<ZonedTime> {
    read_time(text, setting).map_err(|fault| fault.report("time with time zone", text))
}

/// A date matters only in choosing the offset. Without one it is today, which is not enough for a zone's full name.
fn read_time(text: &str, setting: Setting) -> Parsed<ZonedTime> {
    let fields = Fields::read(text, true, setting)?;
    let days = (fields.has_date_part() || fields.date.is_some()).then(|| fields.days()).transpose()?;
    let time = fields.time.ok_or(Fault::Syntax)?;
    let in_zone = |zone: &Zone| match zone.fixed_offset() {
        Some(offset) => Ok(offset),
        None => Ok(zone.offset_of_local(wall_clock(days.map_or_else(|| setting.today(), Ok)?, time))),
    };
    let offset = match &fields.zone {
        Some(Stated::Offset(offset)) => *offset,
        Some(Stated::Zone(zone)) if days.is_none() => zone.fixed_offset().ok_or(Fault::Syntax)?,
        Some(Stated::Zone(zone) | Stated::Abbreviation(zone)) => in_zone(zone)?,
        None => in_zone(setting.zone)?,
    };
    Ok(ZonedTime { time, offset })
}

pub(super) fn parse_timestamp(text: &str, with_zone: bool, setting: Setting) -> Result<i64> {
    let timestamp = Fields::read(text, false, setting).and_then(|fields| {
        if let Some(negative) = fields.infinity {
            return Ok(if negative { i64::MIN } else { i64::MAX });
        }
        let (days, time) = (fields.days()?, fields.time.unwrap_or(0));
        let offset = match &fields.zone {
            _ if !with_zone => 0,
            Some(Stated::Offset(offset)) => *offset,
            Some(Stated::Zone(zone) | Stated::Abbreviation(zone)) => zone.offset_of_local(wall_clock(days, time)),
            None => setting.zone.offset_of_local(wall_clock(days, time)),
        };
        join_timestamp(days, time - i64::from(offset) * MICROS_PER_SECOND).map_err(|_| Fault::Range)
    });
    timestamp.map_err(|fault| fault.report(if with_zone { "timestamp with time zone" } else { "timestamp" }, text))
}

/// Reads a zone as the end of a timestamp gives it: an offset east of UTC, or a name.
pub fn parse_zone(text: &str) -> Result<Zone> {
    let invalid = |message| Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return invalid(format!("invalid input syntax for type numeric time zone: \"{text}\""));
    }
    let (negative, unsigned) = super::split_sign(text);
    match parse_offset(negative, unsigned) {
        Ok(Stated::Offset(offset)) => Ok(Zone::fixed(offset)),
        Err(Fault::Displacement) => invalid(format!("numeric time zone \"{text}\" out of range")),
        _ => Zone::lookup(text),
    }
}

fn wall_clock(days: i64, time: i64) -> i64 {
    days.saturating_mul(MICROS_PER_DAY).saturating_add(time)
}

enum Stated {
    Offset(i32),
    Zone(Zone),
    Abbreviation(Zone),
}

/// What the tokens have said so far. Saying anything twice is an error.
#[derive(Default)]
struct Fields {
    /// Whether a `time` is being read, so that bare digits are not a date.
    time_only: bool,
    order: DateOrder,
    year: Option<i32>,
    two_digit_year: bool,
    month: Option<i32>,
    named_month: bool,
    day: Option<i32>,
    day_of_year: Option<i32>,
    /// A date given whole, by a word or a Julian day.
    date: Option<i64>,
    /// Whether a weekday was named. It need not be the right one.
    weekday: Option<()>,
    before_christ: Option<bool>,
    time: Option<i64>,
    afternoon: Option<bool>,
    zone: Option<Stated>,
    /// Whether the infinity is negative.
    infinity: Option<bool>,
}

fn set<T>(field: &mut Option<T>, value: T) -> Parsed<()> {
    if field.replace(value).is_some() { Err(Fault::Syntax) } else { Ok(()) }
}

impl Fields {
    fn read(text: &str, time_only: bool, setting: Setting) -> Parsed<Self> {
        let text = text.to_ascii_lowercase();
        let tokens = tokenize(&text, is_keyword)?;
        let mut fields = Self { time_only, order: setting.zone.style.order, ..Self::default() };
        let mut rest = tokens.as_slice();
        while let [token, after @ ..] = rest {
            rest = after;
            match (*token, after.first()) {
                (Token::Word("j" | "jd" | "julian"), Some(Token::Number(day))) => {
                    fields.julian_day(day)?;
                    rest = &after[1..];
                }
                (Token::Word("j" | "jd" | "julian"), Some(Token::Compound(text))) => {
                    let (day, offset) = text.split_once('-').ok_or(Fault::Syntax)?;
                    fields.julian_day(day)?;
                    set(&mut fields.zone, parse_offset(true, offset)?)?;
                    rest = &after[1..];
                }
                (Token::Word("t"), Some(Token::Number(time) | Token::Clock(time) | Token::Compound(time)))
                    if (time_only || fields.has_date()) && time.starts_with(|first: char| first.is_ascii_digit()) => {}
                (Token::Word("infinity"), _) if tokens.len() == 1 => fields.infinity = Some(false),
                (Token::Signed(negative, "infinity"), _) if tokens.len() == 1 => fields.infinity = Some(negative),
                (Token::Word(word), _) => fields.word(word, setting)?,
                (Token::Signed(negative, offset), _) => set(&mut fields.zone, parse_offset(negative, offset)?)?,
                (Token::Clock(clock), _) => match parse_clock(clock, false)? {
                    time @ ..=MICROS_PER_DAY => set(&mut fields.time, time)?,
                    _ => return Err(Fault::FieldOverflow),
                },
                (Token::Number(number), _) => fields.number(number)?,
                (Token::Compound(text), next) => {
                    // A time's date comes first, and only before a clock or with a zone's name.
                    let leads_time = after.len() + 1 == tokens.len()
                        && (matches!(next, Some(Token::Clock(_))) || matches!(after, [.., Token::Compound(_)]));
                    fields.compound(text, leads_time)?;
                }
            }
        }
        fields.settle_time()?;
        Ok(fields)
    }

    fn has_date(&self) -> bool {
        self.date.is_some()
            || (self.year.is_some() && (self.day_of_year.is_some() || self.month.and(self.day).is_some()))
    }

    fn has_date_part(&self) -> bool {
        self.year.or(self.month).or(self.day).is_some()
    }

    fn julian_day(&mut self, number: &str) -> Parsed<()> {
        let (whole, fraction) = split_fraction(number)?;
        set(&mut self.date, i64::from(integer::<i32>(whole)? - UNIX_EPOCH_JULIAN_DAY))?;
        fraction.map_or(Ok(()), |fraction| set(&mut self.time, (fraction * MICROS_PER_DAY as f64) as i64))
    }

    fn word(&mut self, word: &str, setting: Setting) -> Parsed<()> {
        match word {
            "am" | "pm" => set(&mut self.afternoon, word == "pm"),
            "ad" | "bc" => set(&mut self.before_christ, word == "bc"),
            "at" | "on" => Ok(()),
            "dst" => {
                let Some(Stated::Abbreviation(zone)) = self.zone.take() else { return Err(Fault::Syntax) };
                set(&mut self.zone, Stated::Offset(zone.fixed_offset().ok_or(Fault::Syntax)? + 3600))
            }
            "allballs" => self.instant(None, 0, 0),
            "epoch" if !self.time_only => self.instant(Some(0), 0, 0),
            "now" => {
                let now = (setting.now)();
                let (date, time) = split_timestamp(setting.zone.to_local(now).map_err(Fault::Other)?);
                self.instant(Some(date), time, setting.zone.offset_at(now))
            }
            "yesterday" => set(&mut self.date, setting.today()? - 1),
            "today" => set(&mut self.date, setting.today()?),
            "tomorrow" => set(&mut self.date, setting.today()? + 1),
            _ if is_weekday(word) => set(&mut self.weekday, ()),
            _ => match month_number(word) {
                Some(month) => self.name_month(month),
                None => {
                    let abbreviation = setting.zone.abbreviated(word).map(Stated::Abbreviation);
                    let zone = abbreviation.or_else(|| Zone::lookup(word).ok().map(Stated::Zone));
                    set(&mut self.zone, zone.ok_or(Fault::Syntax)?)
                }
            },
        }
    }

    fn instant(&mut self, date: Option<i32>, time: i64, offset: i32) -> Parsed<()> {
        date.map_or(Ok(()), |date| set(&mut self.date, date.into()))?;
        set(&mut self.time, time)?;
        set(&mut self.zone, Stated::Offset(offset))
    }

    fn name_month(&mut self, month: i32) -> Parsed<()> {
        // In `8 January`, the number that looked like a month was the day.
        if !self.named_month && self.day.is_none() && self.month.is_some_and(|day| (1..=31).contains(&day)) {
            self.day = self.month.take();
        }
        self.named_month = true;
        set(&mut self.month, month)
    }

    /// Reads a date, a zone's name, or a run-together time with a negative offset.
    fn compound(&mut self, text: &str, leads_time: bool) -> Parsed<()> {
        let date_may_follow =
            if self.time_only { leads_time } else { self.month.and(self.day).is_none() && !self.has_date() };
        if date_may_follow {
            return self.joined_date(text);
        }
        if !text.starts_with(|c: char| c.is_ascii_digit()) {
            return set(&mut self.zone, Stated::Zone(Zone::lookup(text).map_err(Fault::Other)?));
        }
        let (time, offset) = text.split_once('-').ok_or(Fault::Syntax)?;
        set(&mut self.zone, parse_offset(true, offset)?)?;
        self.packed_time(time, None)
    }

    fn joined_date(&mut self, text: &str) -> Parsed<()> {
        let parts = || text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
        let is_name = |part: &&str| part.starts_with(|c: char| c.is_ascii_alphabetic());
        // A month's name goes first, since it decides what the numbers are.
        parts().filter(is_name).try_for_each(|name| self.name_month(month_number(name).ok_or(Fault::Syntax)?))?;
        parts().filter(|part| !is_name(part)).try_for_each(|digits| self.date_part(digits))?;
        // Only a zone may come before such a date.
        if self.has_date() && self.time.is_none() && self.weekday.is_none() && self.before_christ.is_none() {
            Ok(())
        } else {
            Err(Fault::Syntax)
        }
    }

    fn number(&mut self, number: &str) -> Parsed<()> {
        let (digits, fraction) = split_fraction(number)?;
        match fraction {
            _ if self.time_only || self.has_date() => self.packed_time(digits, fraction),
            Some(_) if self.has_date_part() => self.packed_time(digits, fraction),
            Some(_) => self.joined_date(number),
            None if digits.len() >= 6 && !self.has_date_part() => {
                let (year, rest) = digits.split_at(digits.len() - 4);
                (self.month, self.day) = (Some(integer(&rest[..2])?), Some(integer(&rest[2..])?));
                self.set_year(year)
            }
            None if digits.len() >= 6 && self.time.is_none() => Err(Fault::Syntax),
            None => self.date_part(digits),
        }
    }

    /// Reads `hhmm` or `hhmmss`.
    fn packed_time(&mut self, digits: &str, fraction: Option<f64>) -> Parsed<()> {
        let seconds = match digits.len() {
            4 => 0,
            6 => integer(&digits[4..])?,
            _ => return Err(Fault::Syntax),
        };
        set(&mut self.time, clock_micros(integer(&digits[..2])?, integer(&digits[2..4])?, seconds, fraction)?)
    }

    /// Takes a number as the year, month or day, going by its length and by which of them are still missing.
    fn date_part(&mut self, digits: &str) -> Parsed<()> {
        let (value, long) = (integer(digits)?, digits.len() >= 3);
        let may_be_year = long || self.order == DateOrder::YearFirst;
        match (self.year, self.month, self.day) {
            (Some(_), None, None) if digits.len() == 3 && (1..=366).contains(&value) => {
                set(&mut self.day_of_year, value)
            }
            (None, None, None) if may_be_year => self.set_year(digits),
            (None, None, None) if self.order == DateOrder::DayFirst => set(&mut self.day, value),
            (None, Some(_), None) if may_be_year && self.named_month => self.set_year(digits),
            // In `08-Jan-1999`, what looked like the year was the day.
            (Some(_), Some(_), None) if long && self.named_month && self.two_digit_year => {
                self.day = self.year.take();
                self.set_year(digits)
            }
            (None, Some(_), Some(_)) => self.set_year(digits),
            (_, None, _) => set(&mut self.month, value),
            (_, Some(_), _) => set(&mut self.day, value),
        }
    }

    fn set_year(&mut self, digits: &str) -> Parsed<()> {
        self.two_digit_year = digits.len() <= 2;
        set(&mut self.year, integer(digits)?)
    }

    /// Applies AM or PM, and checks that the time is within a day.
    fn settle_time(&mut self) -> Parsed<()> {
        const NOON: i64 = 12 * MICROS_PER_HOUR;
        if self.afternoon.is_some() && !self.time_only {
            self.time.get_or_insert(0);
        }
        let Some(time) = &mut self.time else { return Ok(()) };
        if *time > MICROS_PER_DAY || (self.afternoon.is_some() && *time >= NOON + MICROS_PER_HOUR) {
            return Err(Fault::FieldOverflow);
        }
        if let Some(afternoon) = self.afternoon {
            *time = *time % NOON + if afternoon { NOON } else { 0 };
        }
        Ok(())
    }

    /// The date, in days since 1970-01-01.
    fn days(&self) -> Parsed<i64> {
        if let Some(date) = self.date {
            return if self.has_date_part() { Err(Fault::Syntax) } else { Ok(date) };
        }
        let year = match (self.year, self.before_christ == Some(true)) {
            (Some(year), false) if self.two_digit_year => Some(year + if year < 70 { 2000 } else { 1900 }),
            (Some(0), _) => return Err(Fault::FieldOverflow),
            (Some(year), true) => Some(1 - year),
            (year, _) => year,
        };
        let exceeds = |field: Option<i32>, most| field.is_some_and(|value| !(1..=most).contains(&value));
        if exceeds(self.month, 12) || exceeds(self.day, 31) {
            return Err(Fault::FieldOrder);
        }
        match (year, self.month, self.day, self.day_of_year) {
            (Some(year), None, None, Some(day)) => Ok(Civil { year, month: 1, day: 1 }.to_days() + i64::from(day) - 1),
            (Some(year), Some(month), Some(day), None) => {
                Civil::new(year, month as u32, day as u32).map(Civil::to_days).ok_or(Fault::FieldOverflow)
            }
            _ => Err(Fault::Syntax),
        }
    }
}

/// Reads `h`, `hmm` or `h:m[:s]`.
fn parse_offset(negative: bool, text: &str) -> Parsed<Stated> {
    let part = |(index, part): (usize, &str)| if index > 0 && part.is_empty() { Ok(0) } else { integer(part) };
    let parts: Vec<i64> = text.split(':').enumerate().map(part).collect::<Parsed<_>>()?;
    let (hours, minutes, seconds) = match parts[..] {
        [packed] if text.len() > 2 => (packed / 100, packed % 100, 0),
        [hours] => (hours, 0, 0),
        [hours, minutes] => (hours, minutes, 0),
        [hours, minutes, seconds] => (hours, minutes, seconds),
        _ => return Err(Fault::Syntax),
    };
    if hours > 15 || minutes > 59 || seconds > 59 {
        return Err(Fault::Displacement);
    }
    let offset = (hours * 3600 + minutes * 60 + seconds) as i32;
    Ok(Stated::Offset(if negative { -offset } else { offset }))
}

/// The position of the name that `word` spells in full or by its first three letters.
fn position(names: &[&str], word: &str) -> Option<usize> {
    names.iter().position(|name| word.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(&name[..3]))
}

fn month_number(word: &str) -> Option<i32> {
    position(&MONTH_NAMES, if word == "sept" { "sep" } else { word }).map(|index| index as i32 + 1)
}

fn is_weekday(word: &str) -> bool {
    position(&WEEKDAY_NAMES, word).is_some() || matches!(word, "tues" | "weds" | "thur" | "thurs")
}

fn is_keyword(word: &str) -> bool {
    matches!(word, "t" | "j" | "jd" | "julian" | "am" | "pm" | "ad" | "bc") || month_number(word).is_some()
}
