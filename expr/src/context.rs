//! What a stable function may know about the statement that calls it.

use tarn_types::Zone;

/// Plain data, fixed for the length of a statement.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub user: String,
    /// The same, but for SET ROLE.
    pub session_user: String,
    pub database: String,
    pub time_zone: Zone,
    /// When the transaction began, as a `timestamptz`.
    pub transaction_start: i64,
    /// When the statement began, as a `timestamptz`.
    pub statement_start: i64,
}
