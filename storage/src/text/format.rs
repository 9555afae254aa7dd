//! What a text format provides: to detect a file's layout, to cut it into chunks, and to parse a chunk.

use std::sync::Arc;

use tarn_types::{Batch, Error, Field, Result, Type, Zone};

use super::{Chunk, Window};

/// A format, with the options that a statement gave it.
pub(crate) trait Format: Sync {
    /// Looks at the start of a file: at the window's text, and at as many of its chunks as it likes.
    fn detect(&self, window: &mut Window, sampling: &Sampling) -> Result<Detected>;
}

pub(crate) struct Sampling<'a> {
    /// Types come from the first chunk, and from further ones until so many rows have been seen.
    pub rows: u64,
    /// The columns that the statement declares, which may help to tell a header from a row.
    pub declared: &'a [Field],
    /// Whether those are meant to be all of the file's, in order.
    pub declares_all: bool,
}

pub(crate) struct Detected {
    /// With distinct names. An empty file has none.
    pub columns: Vec<Found>,
    /// False if the names are made up, so that declared columns go by position.
    pub has_names: bool,
    /// The average size of a row's text.
    pub row_bytes: f64,
    /// The options that would spell out what was found, for DESCRIBE.
    pub description: String,
    pub layout: Arc<dyn Layout>,
}

pub(crate) struct Found {
    pub name: String,
    /// `None` if only NULLs were seen.
    pub ty: Option<Type>,
    /// How its values are spelled, if that is worth telling in DESCRIBE.
    pub note: Option<String>,
}

/// How one file is written.
pub(crate) trait Layout: Send + Sync {
    /// The bytes of text before the first row.
    fn start(&self) -> usize;

    /// The length of the whole rows in `text`, which begins with a row. Zero if not even the first is whole.
    fn cut(&self, text: &[u8]) -> usize;

    /// Whether each row names its own values, so that no position means anything.
    fn has_keys(&self) -> bool {
        false
    }

    fn parser(self: Arc<Self>, chunk: Chunk, request: &Arc<Request>) -> Result<Box<dyn Parser>>;
}

/// What a scan wants of one file.
pub(crate) struct Request {
    /// Leaves out the columns that come from the file's path.
    pub targets: Vec<Target>,
    /// For a time that names no zone, in a column that has one.
    pub zone: Zone,
    /// Whether the targets stand for all that a row holds, so that a value which is none of theirs would be lost.
    pub wants_every_key: bool,
}

pub(crate) struct Target {
    pub field: Field,
    /// Its place among the file's [`Detected::columns`]. With none it is NULL, unless rows can name it later.
    pub source: Option<usize>,
    /// A declared type takes whatever a cast from text would. A detected one takes only values that it holds exactly.
    pub is_declared: bool,
}

/// Reads one chunk, on a worker.
pub(crate) trait Parser: Send {
    /// The targets of up to `BATCH_ROWS` more rows. Rows that cannot be read are left out, and added to `bad` in order.
    fn next(&mut self, bad: &mut Vec<BadRow>) -> Result<Option<Batch>>;
}

/// A row that cannot be read.
#[derive(Clone, Debug)]
pub struct BadRow {
    pub line: u64,
    /// The column's name and the value, unless the fault is the whole row's.
    pub field: Option<(String, String)>,
    /// The row as the file has it.
    pub text: String,
    pub reason: Error,
}

/// Takes a bad row and its file's location, on a worker, so that the scan can go on. Chunks come in any order.
pub type Collector = Arc<dyn Fn(&str, BadRow) -> Result<()> + Send + Sync>;

impl BadRow {
    /// The message says where the row is, since many clients show nothing else.
    pub fn into_error(self, file: &str) -> Error {
        in_file(self.into_placed(), file)
    }

    /// The reason, with the place in the file as its context.
    pub(super) fn into_placed(self) -> Error {
        let column = self.field.map(|(column, _)| format!(", column \"{column}\"")).unwrap_or_default();
        without_context(&self.reason, self.reason.message.clone()).context(format!("line {}{column}", self.line))
    }
}

/// Adds the file to an error's message, and the place in it that the error has as its context.
pub(super) fn in_file(error: Error, file: &str) -> Error {
    if error.context.is_none() && error.message.contains(&format!("\"{file}\"")) {
        return error;
    }
    let place = error.context.as_ref().map(|place| format!(", {place}")).unwrap_or_default();
    without_context(&error, format!("{} (file \"{file}\"{place})", error.message))
}

fn without_context(error: &Error, message: String) -> Error {
    let bare = Error::new(error.state, message);
    error.hint.iter().fold(error.detail.iter().fold(bare, Error::detail), Error::hint)
}
