//! Time zones: the IANA database, abbreviations, and POSIX rules.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};

use super::abbreviations;
use super::calendar::DAYS_PER_ERA;
use super::{MICROS_PER_SECOND, Style, checked_timestamp, is_finite_timestamp};
use crate::text::split_sign;
use crate::{Error, Result, SqlState};

/// The copy in the binary, so that answers do not depend on the host.
static DATABASE: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);

/// Offsets must be less than a week.
const MAX_OFFSET_HOURS: i32 = 167;

/// A time zone. Offsets are in seconds east of UTC. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Zone {
    name: Arc<str>,
    rule: Rule,
    /// A session's zone reaches everything that reads or writes its dates and times, so its style goes with it.
    pub style: Style,
}

#[derive(Clone, Debug)]
enum Rule {
    Fixed {
        offset: i32,
        abbreviation: Arc<str>,
    },
    Varying(TimeZone),
    /// What an abbreviation has meant in a zone: offsets, each with the timestamp from which it holds. The first also
    /// holds before that.
    Meanings(TimeZone, Arc<[(i64, i32)]>),
}

impl Default for Zone {
    fn default() -> Self {
        Self::fixed_as("UTC", "UTC", 0)
    }
}

impl Zone {
    /// Reads a value of the `TimeZone` setting: hours east of UTC, an IANA name, or a POSIX rule.
    pub fn parse(text: &str) -> Result<Self> {
        let hours = text.trim().parse::<f64>().ok().filter(|hours| hours.abs() < f64::from(MAX_OFFSET_HOURS + 1));
        hours.map(|hours| Self::fixed((hours * 3600.0).round() as i32)).or_else(|| Self::named(text)).ok_or_else(|| {
            Error::new(
                SqlState::INVALID_PARAMETER_VALUE,
                format!("invalid value for parameter \"TimeZone\": \"{text}\""),
            )
        })
    }

    /// Reads a zone as `AT TIME ZONE` does: an abbreviation, an IANA name, or a POSIX rule.
    pub fn lookup(text: &str) -> Result<Self> {
        Self::listed(text).or_else(|| Self::named(text)).ok_or_else(|| {
            Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("time zone \"{text}\" not recognized"))
        })
    }

    /// Reads an abbreviation, which means what it does in this zone if it is used there.
    pub fn abbreviated(&self, abbreviation: &str) -> Option<Self> {
        self.meanings_of(abbreviation).or_else(|| Self::listed(abbreviation))
    }

    fn listed(abbreviation: &str) -> Option<Self> {
        if let Some((name, minutes)) = abbreviations::find(abbreviations::FIXED, abbreviation) {
            return Some(Self::fixed_as(name, name, minutes * 60));
        }
        let zone = Self::named(abbreviations::find(abbreviations::VARYING, abbreviation)?.1)?;
        zone.meanings_of(abbreviation).or(Some(zone))
    }

    fn meanings_of(&self, abbreviation: &str) -> Option<Self> {
        /// The year 2100, by when every zone has settled into its last rule.
        const SETTLED: i64 = 4_102_444_800;
        let Rule::Varying(zone) = &self.rule else { return None };
        let changes = zone.following(Timestamp::MIN).map(|change| change.timestamp());
        let starts = std::iter::once(Timestamp::MIN).chain(changes.take_while(|start| start.as_second() < SETTLED));
        let meanings = starts.filter_map(|start| {
            let info = zone.to_offset_info(start);
            info.abbreviation()
                .eq_ignore_ascii_case(abbreviation)
                .then(|| (start.as_microsecond(), info.offset().seconds()))
        });
        let meanings: Arc<[_]> = meanings.collect();
        let rule = match *meanings {
            [] => return None,
            [(_, offset), ..] if meanings.iter().all(|meaning| meaning.1 == offset) => {
                Rule::Fixed { offset, abbreviation: abbreviation.into() }
            }
            _ => Rule::Meanings(zone.clone(), meanings),
        };
        Some(Self { style: Style::default(), name: abbreviation.into(), rule })
    }

    /// The zone that is always `offset` ahead of UTC.
    pub fn fixed(offset: i32) -> Self {
        let written = |offset| {
            let mut text = Vec::new();
            crate::text::write_offset(offset, &mut text);
            String::from_utf8_lossy(&text).into_owned()
        };
        let (east, west) = (written(offset), if offset == 0 { "-00".to_owned() } else { written(-offset) });
        Self::fixed_as(&format!("<{east}>{west}"), &east, offset)
    }

    fn fixed_as(name: &str, abbreviation: &str, offset: i32) -> Self {
        Self {
            style: Style::default(),
            name: name.into(),
            rule: Rule::Fixed { offset, abbreviation: abbreviation.into() },
        }
    }

    fn named(text: &str) -> Option<Self> {
        let Some(zone) = DATABASE.get(text).ok().filter(|zone| !zone.is_unknown()) else {
            return Self::posix(&text.to_ascii_uppercase());
        };
        let name = zone.iana_name().unwrap_or(text);
        if zone.following(Timestamp::MIN).next().is_some() {
            return Some(Self { style: Style::default(), name: name.into(), rule: Rule::Varying(zone) });
        }
        let info = zone.to_offset_info(Timestamp::UNIX_EPOCH);
        Some(Self::fixed_as(name, info.abbreviation(), info.offset().seconds()))
    }

    /// Reads a rule such as `UTC+3` or `CET-1CEST,M3.5.0,M10.5.0/3`, whose offsets count westward.
    fn posix(text: &str) -> Option<Self> {
        let (abbreviation, rest) = match text.strip_prefix('<') {
            Some(quoted) => quoted.split_once('>')?,
            None => text.split_at(text.find(|c: char| c.is_ascii_digit() || "+-,".contains(c))?),
        };
        if let Some(west) = posix_offset(rest) {
            return Some(Self::fixed_as(text, abbreviation, -west));
        }
        // Daylight saving time without dates follows the United States.
        let dates = if text.contains(',') { "" } else { ",M3.2.0,M11.1.0" };
        Some(Self {
            style: Style::default(),
            name: text.into(),
            rule: Rule::Varying(TimeZone::posix(&format!("{text}{dates}")).ok()?),
        })
    }

    /// Every zone in the IANA database.
    pub fn all() -> impl Iterator<Item = Self> {
        DATABASE.available().filter_map(|name| Self::named(name.as_str()))
    }

    /// Every abbreviation that is known whatever the session's zone, with its meaning.
    pub fn abbreviations() -> impl Iterator<Item = (&'static str, Self)> {
        let fixed = abbreviations::FIXED.iter().map(|(_, names)| *names);
        let names = fixed.chain(abbreviations::VARYING.iter().map(|(_, names)| *names));
        names.flat_map(|names| names.split(' ')).filter_map(|name| Some((name, Self::listed(name)?)))
    }

    /// Whether daylight saving time is in force at a finite `timestamptz`, or is what an abbreviation stands for.
    pub fn is_daylight_saving_at(&self, utc: i64) -> bool {
        match &self.rule {
            Rule::Varying(zone) => zone.to_offset_info(instant(utc)).dst().is_dst(),
            _ => abbreviations::DAYLIGHT_SAVING.split(' ').any(|name| name == &*self.name),
        }
    }

    /// The name that `SHOW TimeZone` gives.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The offset, if it never changes.
    pub fn fixed_offset(&self) -> Option<i32> {
        if let Rule::Fixed { offset, .. } = self.rule { Some(offset) } else { None }
    }

    /// The offset in force at a finite `timestamptz`.
    #[inline]
    pub fn offset_at(&self, utc: i64) -> i32 {
        match &self.rule {
            Rule::Fixed { offset, .. } => *offset,
            Rule::Varying(zone) => zone.to_offset(instant(utc)).seconds(),
            Rule::Meanings(_, meanings) => latest(meanings, utc),
        }
    }

    /// The abbreviation in use at a finite `timestamptz`.
    pub fn abbreviation_at(&self, utc: i64) -> String {
        match &self.rule {
            Rule::Fixed { abbreviation, .. } => abbreviation.to_string(),
            Rule::Varying(zone) => zone.to_offset_info(instant(utc)).abbreviation().to_owned(),
            Rule::Meanings(..) => self.name.to_string(),
        }
    }

    /// The offset of a wall-clock time. One that a change of offset skips or repeats reads as the later instant.
    pub fn offset_of_local(&self, local: i64) -> i32 {
        match &self.rule {
            Rule::Fixed { offset, .. } => *offset,
            Rule::Varying(zone) => offset_of_local(zone, local),
            Rule::Meanings(zone, meanings) => {
                latest(meanings, local.saturating_sub(i64::from(offset_of_local(zone, local)) * MICROS_PER_SECOND))
            }
        }
    }

    /// The wall-clock `timestamp` at a `timestamptz`.
    #[inline]
    pub fn to_local(&self, utc: i64) -> Result<i64> {
        add_seconds(utc, self.offset_at(utc))
    }

    /// The `timestamptz` at a wall-clock `timestamp`.
    #[inline]
    pub fn to_utc(&self, local: i64) -> Result<i64> {
        add_seconds(local, -self.offset_of_local(local))
    }
}

fn offset_of_local(zone: &TimeZone, local: i64) -> i32 {
    match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(instant(local))).offset() {
        AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { after: offset, .. } => offset.seconds(),
    }
}

/// The offset of the last meaning that has begun, or else of the first.
fn latest(meanings: &[(i64, i32)], utc: i64) -> i32 {
    meanings.iter().rfind(|&&(start, _)| start <= utc).unwrap_or(&meanings[0]).1
}

#[inline]
fn add_seconds(timestamp: i64, seconds: i32) -> Result<i64> {
    if !is_finite_timestamp(timestamp) {
        return Ok(timestamp);
    }
    checked_timestamp(i128::from(timestamp) + i128::from(i64::from(seconds) * MICROS_PER_SECOND))
}

/// An instant that the database can look up and that has the same offset. Its years end at 9999, but that far out the
/// rules repeat with the calendar.
fn instant(micros: i64) -> Timestamp {
    const ERA: i64 = DAYS_PER_ERA * 86_400;
    let seconds = micros.div_euclid(MICROS_PER_SECOND);
    let seconds = if seconds > 2 * ERA { ERA + seconds % ERA } else { seconds.max(-ERA) };
    Timestamp::from_second(seconds).expect("the years 1570 to 2770 are in range")
}

/// Reads `[+-]h[:m[:s]]` as seconds.
fn posix_offset(text: &str) -> Option<i32> {
    let (negative, text) = split_sign(text);
    let mut units = [(3600, MAX_OFFSET_HOURS), (60, 59), (1, 60)].into_iter();
    let seconds = text.split(':').try_fold(0, |seconds, part| {
        let ((unit, most), value) = (units.next()?, i32::from(part.parse::<u8>().ok()?));
        (value <= most && !part.starts_with('+')).then_some(seconds + value * unit)
    })?;
    Some(if negative { -seconds } else { seconds })
}
