//! The data of COPY, in PostgreSQL's text, CSV and binary formats. Nothing here does I/O.

mod binary;
mod decode;
mod encode;
mod fields;
mod lines;

use tarn_planner::copy::{Chosen, Options};
use tarn_types::{Error, Field, Result, SqlState};

pub use self::binary::{HEADER, TRAILER};
pub use self::decode::{Decoded, Decoder};
pub use self::encode::Encoder;

/// What is found at the start of the data that has arrived so far.
enum Cut {
    /// A row in the first `length` bytes. The next one begins at `next`.
    Row { length: usize, next: usize },
    /// Bytes that are no row.
    Skip(usize),
    /// Too little to tell.
    Incomplete,
    /// The marker after which nothing counts.
    End,
}

fn bad_format(message: impl Into<String>) -> Error {
    Error::new(SqlState::BAD_COPY_FILE_FORMAT, message)
}

/// Whether the `option` applies to each of the `fields`.
fn choose(option: &str, chosen: &Chosen, options: &Options, fields: &[Field]) -> Result<Vec<bool>> {
    let Chosen::Named(columns) = chosen else { return Ok(vec![true; fields.len()]) };
    let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
    let mut applies = vec![false; fields.len()];
    for column in columns {
        let name = &column.name;
        let (state, message) = match column.position(&names) {
            Some(index) if !std::mem::replace(&mut applies[index], true) => continue,
            Some(_) => (SqlState::DUPLICATE_COLUMN, format!("column \"{name}\" specified more than once")),
            None if options.lists_columns => {
                (SqlState::INVALID_COLUMN_REFERENCE, format!("{option} column \"{name}\" not referenced by COPY"))
            }
            None => (SqlState::UNDEFINED_COLUMN, format!("column \"{name}\" does not exist")),
        };
        return Err(Error::new(state, message));
    }
    Ok(applies)
}
