//! A session's choices among the text forms of dates and intervals.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub order: DateOrder,
    pub intervals: IntervalStyle,
}

/// How a date such as `01/02/03` is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DateOrder {
    #[default]
    MonthFirst,
    DayFirst,
    YearFirst,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IntervalStyle {
    #[default]
    Postgres,
    Verbose,
    /// The only one that also changes input: a leading minus sign then covers all the fields.
    Standard,
    Iso8601,
}
