//! COPY between a table or query and the client or a file.

use tarn_expr::Column;
use tarn_types::Field;

use crate::ddl::Name;
use crate::dml::ChangeText;
use crate::{Identifier, Statement};

#[derive(Clone, Debug)]
pub struct CopyStatement {
    pub direction: Direction,
    pub options: Options,
    /// `None` for the client.
    pub file: Option<File>,
}

/// A path or URL that the server reads or writes.
#[derive(Clone, Debug)]
pub struct File {
    pub location: String,
    /// Whether it is a folder, in which the files get names of Tarn's choosing.
    pub is_folder: bool,
    /// Whether the folder may hold files already.
    pub appends: bool,
    pub partition_by: Vec<Identifier>,
    /// Without it, the file's extension decides.
    pub compression: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Direction {
    /// FROM. The change reads an [`Input`].
    In(ChangeText),
    /// TO. No columns means all of them.
    TableOut(Name, Vec<Identifier>),
    QueryOut(Box<Statement>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Csv,
    Binary,
    /// An object on each line. Only for writing a file.
    Json,
    /// Only for writing a file.
    Parquet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    Absent,
    Present,
    /// It must name the columns that are copied.
    Match,
}

/// The columns to which an option applies.
#[derive(Clone, Debug)]
pub enum Chosen {
    All,
    Named(Vec<Identifier>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verbosity {
    Silent,
    /// One notice counts the rows that were skipped.
    Default,
    /// Each has a notice too.
    Verbose,
}

/// The options, checked against each other and with their defaults filled in.
#[derive(Clone, Debug)]
pub struct Options {
    pub format: Format,
    pub delimiter: u8,
    pub quote: u8,
    pub escape: u8,
    pub null: String,
    /// What stands for a column's default.
    pub default: Option<String>,
    pub header: Header,
    pub force_quote: Chosen,
    pub force_not_null: Chosen,
    pub force_null: Chosen,
    /// Whether the statement lists its columns.
    pub lists_columns: bool,
    /// How many rows may be skipped for a value that is not of its column's type. `None` stops at the first.
    pub reject_limit: Option<u64>,
    pub verbosity: Verbosity,
}

/// The rows that the query of a COPY FROM is fed.
#[derive(Clone, Debug)]
pub struct Input {
    pub table: String,
    /// The table's columns that the data has, in the data's order.
    pub fields: Vec<Field>,
    /// Whether each has a default.
    pub has_default: Vec<bool>,
    /// A value for each field; with the option DEFAULT, whether each is to take its default; and the line's number.
    pub columns: Vec<Column>,
}
