//! Values as files spell them: from a sample of a column to its type and [`Spelling`], and from there to each value.
//!
//! A column that is in doubt stays text, which loses nothing. Where a value can be read in two ways, it is an error.

mod guess;
mod moment;
mod nulls;
mod number;
mod pattern;
mod plain;
mod spelling;

use std::borrow::Cow;

use tarn_types::{Error, Result, SqlState, Type};

use guess::MARKS;
pub(crate) use guess::{Guess, Kind};
use moment::{Moment, Order};
use nulls::FileNulls;
use pattern::Pattern;
pub(crate) use plain::{Span, convert_plain};
pub(crate) use spelling::{Spelling, is_ambiguity};

use super::Settings;

/// A value without its quotes.
pub(crate) struct Cell<'a> {
    pub text: Cow<'a, str>,
    pub is_quoted: bool,
}

/// What a statement says of the spelling of values.
#[derive(Clone, Default)]
pub(crate) struct ValueOptions {
    nulls: Option<Vec<String>>,
    quoted_nulls: Option<bool>,
    /// A place in [`MARKS`].
    mark: Option<usize>,
    group: Option<char>,
    patterns: Vec<Pattern>,
}

impl Cell<'_> {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// `None` if it is blank, or a word for NULL.
    pub fn kind(&self, options: &ValueOptions) -> Option<Kind> {
        let mut guess = Guess::default();
        guess.observe(self, options);
        guess.kind
    }
}

impl ValueOptions {
    pub fn take(settings: &mut Settings) -> Result<Self> {
        let mark = |text: &str| MARKS.iter().position(|mark| text.as_bytes() == [*mark]);
        let mark = settings.parsed(&["decimal_separator", "decimal"], "'.' or ','", mark)?;
        let group = |text: &str| text.parse().ok().filter(|&mark| number::is_group_mark(mark));
        let group =
            settings.parsed(&["thousands", "thousands_separator"], "',', '.', a space or an apostrophe", group)?;
        let other_mark = MARKS.iter().position(|&mark| group == Some(mark.into())).map(|same| 1 - same);
        if mark.zip(other_mark).is_some_and(|(mark, other)| mark != other) {
            let message = "options \"decimal_separator\" and \"thousands\" must differ";
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
        }
        let mut patterns = Vec::new();
        for name in ["dateformat", "timestampformat", "timestampNTZFormat"] {
            let expected = "a pattern with a year, a month and a day, such as '%d/%m/%Y' or 'dd/MM/yyyy HH:mm'";
            patterns.extend(settings.parsed(&[name], expected, Pattern::new)?);
        }
        let nulls = settings.list(&["nullstr", "nullValue", "null", "na_values"]);
        Ok(Self {
            nulls,
            quoted_nulls: settings.flag(&["allow_quoted_nulls"])?,
            mark: mark.or(other_mark),
            group,
            patterns,
        })
    }

    fn moment(&self, text: &[u8]) -> Option<Moment> {
        let exists = |moment: &Moment| moment.days(Order::DayFirst).is_some();
        self.patterns.iter().find_map(|pattern| pattern.parse(text).filter(exists)).or_else(|| Moment::parse(text))
    }
}

/// The type and spelling of each column of a file. One whose own values leave a question open follows the others.
///
/// `separator` is that of the fields, which tells something of where the file was made.
pub(crate) fn settle(
    guesses: &[Guess],
    options: &ValueOptions,
    separator: u8,
    saw_all: bool,
) -> Vec<(Option<Type>, Spelling)> {
    let of_kind = |kind| guesses.iter().filter(move |guess| guess.kind == Some(kind));
    let marks: Vec<usize> = of_kind(Kind::Number).filter_map(Guess::mark).collect();
    let file_order = unanimous(of_kind(Kind::Moment).filter_map(Guess::order));
    let given_order = options.patterns.iter().find_map(Pattern::order);
    let nulls = FileNulls::of(guesses.iter().map(|guess| (&guess.nulls, guess.is_typed())));
    let column = |guess: &Guess| {
        let mark = options.mark.or(guess.mark()).or_else(|| open_mark(guess, &marks, separator));
        // While the mark is open, the type is that of the reading with a fraction.
        let reading = mark.unwrap_or(usize::from(!guess.numbers[0].has_fraction()));
        let (numbers, mut ty) = (&guess.numbers[reading], guess.ty(reading, saw_all));
        // What an option rules out is an error, not text.
        if numbers.is_ruled_out
            && let Some(own) = guess.mark()
        {
            ty = guess.ty(own, saw_all);
        }
        // Where commas divide the fields, `1,2` beside decimal points is a list, and `192.168.100.200` an address.
        let is_foreign = separator == b',' && mark == Some(1) && (marks.contains(&0) || !numbers.has_fraction());
        if guess.kind == Some(Kind::Number) && options.mark.is_none() && guess.mark() == Some(1) && is_foreign {
            ty = Some(Type::Text);
        }
        let given_nulls = |is_text: bool| {
            options.nulls.clone().unwrap_or_else(|| match is_text {
                true => [vec![String::new()], guess.nulls.in_text(&nulls).words()].concat(),
                false => guess.nulls.among_values(&nulls).words(),
            })
        };
        let spelling = Spelling {
            mark: mark.map(|mark| MARKS[mark]),
            group: options.group.or(numbers.group),
            has_ledger_sign: numbers.has_ledger_sign,
            order: given_order.or(guess.order()).or(file_order),
            needs_order: guess.dates.needs_order,
            nulls: given_nulls(false),
            text_nulls: given_nulls(true),
            seen_nulls: guess.nulls.seen().words(),
            quoted_nulls: options.quoted_nulls.unwrap_or(nulls.quotes_all),
            options: options.clone(),
        };
        (ty, spelling)
    };
    guesses.iter().map(column).collect()
}

/// The decimal mark of a column whose numbers allow either, as `12`, `1,234` and `1.234` do. `marks` are the others'.
fn open_mark(guess: &Guess, marks: &[usize], separator: u8) -> Option<usize> {
    let ([point, comma], others) = (&guess.numbers, unanimous(marks.iter().copied()));
    match (point.has_fraction(), comma.has_fraction()) {
        _ if point.is_ruled_out => Some(0),
        (false, false) => others.or(Some(0)),
        (true, false) if separator == b',' => Some(0).filter(|_| others != Some(1)),
        // Semicolons come from where the comma is the decimal mark, and `950` beside `1.200` looks like grouping.
        (true, false) if marks.is_empty() => Some(0).filter(|_| separator != b';' && !point.has_bare),
        _ => others,
    }
}

fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    votes.next().filter(|first| votes.all(|vote| vote == *first))
}

/// Whether more rows might settle how a column is read.
pub(crate) fn is_open(ty: Option<&Type>, spelling: &Spelling) -> bool {
    let lacks_order = spelling.needs_order && spelling.order.is_none();
    ty.is_some_and(|ty| *ty != Type::Text) && (spelling.mark.is_none() || lacks_order)
}

impl Order {
    fn pattern(self) -> &'static str {
        match self {
            Self::DayFirst => "%d/%m/%Y",
            Self::MonthFirst => "%m/%d/%Y",
        }
    }
}
