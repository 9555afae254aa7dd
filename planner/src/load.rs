//! COPY INTO and CONVERT TO DELTA, which make the rows of files a Delta table's.

use tarn_types::Field;

use crate::ddl::{Format, Name};
use crate::{Identifier, QueryText};

#[derive(Clone, Debug)]
pub struct CopyInto {
    pub table: Name,
    /// The columns to fill. None means those that the source has.
    pub columns: Vec<Identifier>,
    pub by_position: bool,
    pub location: String,
    /// Reads the files as a table whose quoted name is `location`.
    pub query: Option<QueryText>,
    pub format: Format,
    /// How many rows to test, if none is to be written.
    pub validate: Option<u64>,
    pub choice: FileChoice,
    pub format_options: Vec<(String, String)>,
    /// Whether files that have been loaded are loaded again.
    pub force: bool,
    /// Whether the table gains the columns that it lacks.
    pub merge_schema: bool,
    /// How many rows may be set aside because they cannot be read. `None` stops at the first.
    pub reject_limit: Option<u64>,
}

/// Which of the files at a location are meant.
#[derive(Clone, Debug)]
pub enum FileChoice {
    All,
    /// Paths within the folder.
    Named(Vec<String>),
    /// A glob for such paths.
    Matching(String),
}

#[derive(Clone, Debug)]
pub struct Convert {
    pub source: Convertible,
    pub with_statistics: bool,
    /// Without the clause, the folders' names decide.
    pub partition_by: Option<Vec<Field>>,
}

#[derive(Clone, Debug)]
pub enum Convertible {
    Folder(String),
    Table(Name),
}
