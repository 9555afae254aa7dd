//! What a column's values have shown of its type, and of how they are spelled.

use tarn_types::Type;

use super::moment::{Order, is_time};
use super::nulls::NullWords;
use super::number::{Number, Sign, is_special};
use super::{Cell, ValueOptions};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Bool,
    /// Codes such as `00123` too.
    Number,
    Moment,
    Time,
    Text,
}

#[derive(Clone, Default)]
pub(crate) struct Guess {
    /// `None` while there have been only blanks and words for NULL.
    pub kind: Option<Kind>,
    pub(super) nulls: NullWords,
    /// The numbers, if their decimal mark is a point, and if it is a comma.
    pub(super) numbers: [Numbers; 2],
    pub(super) dates: Dates,
    /// Whether there has been a `t`, an `f`, and a whole word.
    truths: [bool; 3],
    has_special: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Numbers {
    pub is_ruled_out: bool,
    pub group: Option<char>,
    pub has_ledger_sign: bool,
    /// Whether one has had neither a mark nor groups.
    pub has_bare: bool,
    has_plain_sign: bool,
    has_code: bool,
    has_exponent: bool,
    whole_digits: usize,
    /// The least and the greatest.
    scales: Option<(usize, usize)>,
    significant_digits: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Dates {
    /// Whether there has been a date that cannot have the day first, and one that cannot have the month first.
    ruled_out: [bool; 2],
    pub needs_order: bool,
    has_time: bool,
    has_zone: bool,
    lacks_zone: bool,
}

pub(super) const MARKS: [u8; 2] = *b".,";
const ORDERS: [Order; 2] = [Order::DayFirst, Order::MonthFirst];

impl Guess {
    pub fn observe(&mut self, cell: &Cell, options: &ValueOptions) {
        let text = cell.text.trim();
        if self.nulls.observe(cell, options) {
            return;
        }
        let kind = self.kind_of(text, options);
        self.kind = Some(if self.kind.is_none_or(|known| known == kind) { kind } else { Kind::Text });
    }

    /// Values that are not of the column's kind leave what is known of the others, in case a type is declared.
    fn kind_of(&mut self, text: &str, options: &ValueOptions) -> Kind {
        if let Some(moment) = options.moment(text.as_bytes())
            && let exists = ORDERS.map(|order| moment.days(order).is_some())
            && exists.contains(&true)
        {
            let dates = &mut self.dates;
            dates.ruled_out = [0, 1].map(|order| dates.ruled_out[order] || !exists[order]);
            dates.needs_order |= moment.needs_order();
            dates.has_time |= moment.time.is_some();
            *(if moment.offset.is_some() { &mut dates.has_zone } else { &mut dates.lacks_zone }) = true;
            return Kind::Moment;
        }
        let numbers = MARKS.map(|mark| Number::parse(text, mark));
        if numbers.iter().any(Option::is_some) {
            self.numbers.iter_mut().zip(numbers).for_each(|(known, number)| known.observe(number));
            return Kind::Number;
        }
        let truth = ["t", "f"].iter().position(|letter| text == *letter);
        match truth.or_else(|| ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word)).then_some(2)) {
            Some(truth) => {
                self.truths[truth] = true;
                Kind::Bool
            }
            None if is_special(text) => {
                self.has_special = true;
                Kind::Number
            }
            None if is_time(text.as_bytes()) => Kind::Time,
            None => Kind::Text,
        }
    }

    pub fn is_typed(&self) -> bool {
        self.kind.is_some_and(|kind| kind != Kind::Text)
    }

    /// Whether it has had nothing at all.
    pub fn is_blank(&self) -> bool {
        self.kind.is_none() && self.nulls.seen().is_empty()
    }

    /// The decimal mark, by its place in [`MARKS`], if the values allow only one.
    pub(super) fn mark(&self) -> Option<usize> {
        (self.numbers[0].is_ruled_out != self.numbers[1].is_ruled_out)
            .then(|| usize::from(self.numbers[0].is_ruled_out))
    }

    pub(super) fn order(&self) -> Option<Order> {
        let ruled_out = self.dates.ruled_out;
        (ruled_out[0] != ruled_out[1]).then(|| ORDERS[usize::from(ruled_out[0])])
    }

    /// `mark` is a place in [`MARKS`]. Unless all the values were seen, the type leaves room for others like them.
    pub(super) fn ty(&self, mark: usize, saw_all: bool) -> Option<Type> {
        let dates = &self.dates;
        Some(match self.kind? {
            Kind::Bool if self.truths[2] || self.truths[0] && self.truths[1] => Type::Bool,
            Kind::Number => self.numbers[mark].ty(self.has_special, saw_all),
            Kind::Moment if dates.ruled_out == [true; 2] || dates.has_zone && dates.lacks_zone => Type::Text,
            Kind::Moment if dates.has_zone => Type::TimestampTz,
            Kind::Moment if dates.has_time => Type::Timestamp,
            Kind::Moment => Type::Date,
            Kind::Time => Type::Time,
            Kind::Bool | Kind::Text => Type::Text,
        })
    }
}

impl Numbers {
    fn observe(&mut self, number: Option<Number>) {
        let Some(number) = number else { return self.is_ruled_out = true };
        let (whole_digits, scale) = (number.whole_digits(), number.scale());
        self.group = self.group.or(number.group);
        *(if number.sign == Sign::Ledger { &mut self.has_ledger_sign } else { &mut self.has_plain_sign }) = true;
        self.has_bare |= number.group.is_none() && number.fraction.is_none();
        self.has_code |= number.is_code();
        self.has_exponent |= number.exponent.is_some();
        // A `bigint` has only some numbers of 19 digits. Counting one more for the others keeps the test simple.
        let is_too_long = whole_digits == 19 && scale == 0 && number.plain().parse::<i64>().is_err();
        self.whole_digits = self.whole_digits.max(whole_digits + usize::from(is_too_long));
        self.scales = Some(self.scales.map_or((scale, scale), |(least, most)| (least.min(scale), most.max(scale))));
        let fraction = number.fraction.unwrap_or_default();
        let digits = if number.is_below_one() { fraction.trim_start_matches('0').len() } else { whole_digits + scale };
        // Every whole number of 15 digits is a float, and every float can be told by 17.
        self.significant_digits = self.significant_digits.max(digits + if scale == 0 { 2 } else { 0 });
    }

    pub fn has_fraction(&self) -> bool {
        self.scales.is_some_and(|(_, most)| most > 0)
    }

    fn ty(&self, has_special: bool, saw_all: bool) -> Type {
        const FLOAT_DIGITS: usize = 17;
        /// The digits that a `numeric` keeps free for larger values.
        const ROOM: usize = 3;
        let Some((least, scale)) = self.scales else { return Type::Text };
        // Without a fraction, `123 456 789` may be a telephone and `(1)` a footnote.
        let is_doubtful = (self.group == Some(' ') || self.has_ledger_sign) && scale == 0;
        if self.is_ruled_out || self.has_code || is_doubtful || !self.has_plain_sign {
            return Type::Text;
        }
        let digits = self.whole_digits + scale;
        let decimal = |precision| Type::Decimal { precision, scale: scale as u8 };
        match digits {
            _ if (self.has_exponent || has_special) && self.significant_digits <= FLOAT_DIGITS => Type::Float8,
            _ if self.has_exponent || has_special => Type::Numeric,
            ..=19 if scale == 0 => Type::Int8,
            39.. if scale == 0 => Type::Text,
            39.. => Type::Numeric,
            // Where the places vary, a later value may have more.
            _ if least < scale && !saw_all => Type::Numeric,
            _ if digits + ROOM <= Type::MAX_NARROW_PRECISION.into() => decimal(Type::MAX_NARROW_PRECISION),
            _ => decimal(Type::MAX_PRECISION),
        }
    }
}
