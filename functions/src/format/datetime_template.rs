//! The templates of `to_char`, `to_date` and `to_timestamp`.

use tarn_types::Result;

use super::{Case, take_literal, take_pattern};

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Hour12,
    Hour24,
    Minute,
    Second,
    /// The fraction of a second, to so many digits.
    Fraction(u32),
    SecondOfDay,
    Meridiem {
        has_dots: bool,
    },
    Era {
        has_dots: bool,
    },
    /// So many of the year's last digits, where 4 is all of them.
    Year(u32),
    IsoYear(u32),
    YearWithComma,
    Century,
    Quarter,
    Month,
    MonthName {
        is_short: bool,
    },
    RomanMonth,
    WeekOfMonth,
    WeekOfYear,
    IsoWeek,
    Day,
    DayOfYear,
    IsoDayOfYear,
    Weekday,
    IsoWeekday,
    WeekdayName {
        is_short: bool,
    },
    Julian,
    ZoneName,
    Offset,
    OffsetHour,
    OffsetMinute,
    /// `FX`, after which input must follow the template exactly.
    Fixed,
}

/// A pattern stands before any shorter one that it begins with.
const PATTERNS: [(&str, Field); 54] = [
    ("A.D.", Field::Era { has_dots: true }),
    ("A.M.", Field::Meridiem { has_dots: true }),
    ("AD", Field::Era { has_dots: false }),
    ("AM", Field::Meridiem { has_dots: false }),
    ("B.C.", Field::Era { has_dots: true }),
    ("BC", Field::Era { has_dots: false }),
    ("CC", Field::Century),
    ("DAY", Field::WeekdayName { is_short: false }),
    ("DDD", Field::DayOfYear),
    ("DD", Field::Day),
    ("DY", Field::WeekdayName { is_short: true }),
    ("D", Field::Weekday),
    ("FF1", Field::Fraction(1)),
    ("FF2", Field::Fraction(2)),
    ("FF3", Field::Fraction(3)),
    ("FF4", Field::Fraction(4)),
    ("FF5", Field::Fraction(5)),
    ("FF6", Field::Fraction(6)),
    ("FX", Field::Fixed),
    ("HH24", Field::Hour24),
    ("HH12", Field::Hour12),
    ("HH", Field::Hour12),
    ("IDDD", Field::IsoDayOfYear),
    ("ID", Field::IsoWeekday),
    ("IW", Field::IsoWeek),
    ("IYYY", Field::IsoYear(4)),
    ("IYY", Field::IsoYear(3)),
    ("IY", Field::IsoYear(2)),
    ("I", Field::IsoYear(1)),
    ("J", Field::Julian),
    ("MI", Field::Minute),
    ("MM", Field::Month),
    ("MONTH", Field::MonthName { is_short: false }),
    ("MON", Field::MonthName { is_short: true }),
    ("MS", Field::Fraction(3)),
    ("OF", Field::Offset),
    ("P.M.", Field::Meridiem { has_dots: true }),
    ("PM", Field::Meridiem { has_dots: false }),
    ("Q", Field::Quarter),
    ("RM", Field::RomanMonth),
    ("SSSSS", Field::SecondOfDay),
    ("SSSS", Field::SecondOfDay),
    ("SS", Field::Second),
    ("TZH", Field::OffsetHour),
    ("TZM", Field::OffsetMinute),
    ("TZ", Field::ZoneName),
    ("US", Field::Fraction(6)),
    ("WW", Field::WeekOfYear),
    ("W", Field::WeekOfMonth),
    ("Y,YYY", Field::YearWithComma),
    ("YYYY", Field::Year(4)),
    ("YYY", Field::Year(3)),
    ("YY", Field::Year(2)),
    ("Y", Field::Year(1)),
];

/// The patterns that may also be capitalized.
const NAMES: [(&str, Field); 4] = [
    ("Day", Field::WeekdayName { is_short: false }),
    ("Dy", Field::WeekdayName { is_short: true }),
    ("Month", Field::MonthName { is_short: false }),
    ("Mon", Field::MonthName { is_short: true }),
];

#[derive(Clone, Copy)]
pub struct Pattern {
    pub name: &'static str,
    pub field: Field,
    pub case: Case,
    /// `FM`: no padding.
    pub is_trimmed: bool,
    /// `TM`: a name in the locale's language, which is English, with no padding.
    pub is_translated: bool,
    /// `TH`: an ordinal ending.
    pub ordinal: Option<Case>,
}

#[derive(Clone, Copy)]
pub enum Item {
    Pattern(Pattern),
    /// An unquoted space or punctuation mark.
    Separator(char),
    Literal(char),
}

pub struct Template(pub Vec<Item>);

impl Template {
    pub fn parse(mut text: &str) -> Result<Self> {
        let mut items = Vec::new();
        while !text.is_empty() {
            let is_trimmed = take_pattern(&mut text, "FM").is_some();
            let is_translated = !is_trimmed && take_pattern(&mut text, "TM").is_some();
            if let Some((name, field, case)) = take_field(&mut text) {
                let ordinal = take_pattern(&mut text, "TH");
                if ordinal.is_none() {
                    text = text.strip_prefix("SP").unwrap_or(text);
                }
                items.push(Item::Pattern(Pattern { name, field, case, is_trimmed, is_translated, ordinal }));
            } else {
                let is_quoted = text.starts_with('"');
                items.extend(take_literal(&mut text).chars().map(|character| match character {
                    _ if !is_quoted && is_separator(character) => Item::Separator(character),
                    _ => Item::Literal(character),
                }));
            }
        }
        Ok(Self(items))
    }
}

fn take_field(text: &mut &str) -> Option<(&'static str, Field, Case)> {
    if let Some((name, field)) = NAMES.into_iter().find(|(name, _)| text.starts_with(name)) {
        *text = &text[name.len()..];
        return Some((name, field, Case::Capitalized));
    }
    PATTERNS.into_iter().find_map(|(name, field)| Some((name, field, take_pattern(text, name)?)))
}

pub fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

pub fn is_separator(character: char) -> bool {
    is_space(character) || character.is_ascii_punctuation()
}

/// The words for before and after noon.
pub fn meridiems(has_dots: bool) -> [&'static str; 2] {
    if has_dots { ["A.M.", "P.M."] } else { ["AM", "PM"] }
}

/// The words for the common era and for the one before it.
pub fn eras(has_dots: bool) -> [&'static str; 2] {
    if has_dots { ["A.D.", "B.C."] } else { ["AD", "BC"] }
}
