//! DECLARE, FETCH, MOVE and CLOSE.

use crate::QueryText;

#[derive(Clone, Debug)]
pub enum CursorStatement {
    Declare {
        name: String,
        options: CursorOptions,
        query: QueryText,
    },
    Fetch(String, Motion),
    Move(String, Motion),
    /// One cursor, or all of them.
    Close(Option<String>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CursorOptions {
    pub binary: bool,
    /// SCROLL, NO SCROLL, or neither.
    pub scroll: Option<bool>,
    /// Whether it outlives its transaction.
    pub hold: bool,
}

/// Where a cursor goes. A negative number goes backward, or counts from the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    /// Over this many rows, taking them all. ALL is the greatest number.
    Over(i64),
    /// To the row at this distance.
    Relative(i64),
    /// To the row with this number.
    Absolute(i64),
}
