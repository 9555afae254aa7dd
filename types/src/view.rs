//! What defines a view. The catalog stores these types as they are: a change to one is a change to its format.

use serde::{Deserialize, Serialize};

/// A query, with what its names meant when the view was made. Later changes to the search path, or to the names and
/// columns of what it reads, then leave its meaning alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ViewDefinition {
    /// The query as it was written.
    pub sql: String,
    pub columns: Vec<ViewColumn>,
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViewColumn {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

/// A relation's name as a view's query writes it, and what it meant when the view was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub schema: Option<String>,
    pub name: String,
    pub oid: u32,
    /// The columns that the relation had then, so that `*` keeps its meaning.
    pub columns: Vec<BoundColumn>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoundColumn {
    /// What the query calls it.
    pub name: String,
    /// What it is called now, unless it has been dropped.
    pub current: Option<String>,
    /// Whether the query reads it, which keeps it from being dropped or given another type.
    pub used: bool,
}
