//! Statements about warehouses, as plain data for the server to act on.

#[derive(Clone, Debug)]
pub struct WarehouseStatement {
    pub verb: Verb,
    pub name: String,
    /// Whether it says IF NOT EXISTS, or IF EXISTS.
    pub is_conditional: bool,
    /// An option with no value returns to its default.
    pub options: Vec<(String, Option<String>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    Alter,
    Drop,
}
