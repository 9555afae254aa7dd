//! Cuts text and CSV into lines.

use memchr::memchr3;
use tarn_planner::copy::{Format, Options};
use tarn_types::{Error, Result};

use super::{Cut, bad_format};

#[derive(Default)]
pub struct Lines {
    /// How the first line ended, as all must.
    ending: Option<&'static [u8]>,
    /// How much of the current line has been looked at, and whether that ends within quotes.
    scanned: usize,
    in_quotes: bool,
    /// The line breaks within quotes so far. PostgreSQL does not count those of the first row.
    pub quoted_breaks: i64,
}

impl Lines {
    /// `data` begins with the current line. It `is_all` if no more will follow.
    pub fn cut(&mut self, data: &[u8], is_all: bool, options: &Options) -> Result<Cut> {
        let &Options { format, quote, escape, .. } = options;
        let is_csv = format == Format::Csv;
        loop {
            let rest = &data[self.scanned..];
            let found = match self.in_quotes {
                true => memchr3(quote, escape, b'\n', rest),
                false => memchr3(if is_csv { quote } else { b'\\' }, b'\r', b'\n', rest),
            };
            let Some(offset) = found else {
                self.scanned = data.len();
                return Ok(if is_all && !data.is_empty() { self.row(0) } else { Cut::Incomplete });
            };
            self.scanned += offset;
            let rest = &rest[offset..];
            // The longest thing to recognize is the end marker with a two-byte line ending.
            if !is_all && rest.len() < 4 {
                return Ok(Cut::Incomplete);
            }
            self.scanned += match *rest {
                [first, ..] if is_csv && first == quote => {
                    self.in_quotes = !self.in_quotes;
                    1
                }
                [first, second, ..] if self.in_quotes && first == escape && [quote, escape].contains(&second) => 2,
                [first, ..] if self.in_quotes => {
                    self.quoted_breaks += i64::from(first == b'\n' && self.ending.is_some());
                    1
                }
                [b'\\', b'.', ..] => return self.end_marker(&rest[2..]),
                [b'\\', ..] => rest.len().min(2),
                _ => {
                    let ending = self.ending_at(rest).ok_or_else(|| stray_break(rest[0], is_csv))?;
                    return Ok(self.row(ending));
                }
            };
        }
    }

    fn row(&mut self, ending: usize) -> Cut {
        let length = std::mem::take(&mut self.scanned);
        Cut::Row { length, next: length + ending }
    }

    /// The length of the line ending that `rest` begins with, if it is of the right kind.
    fn ending_at(&mut self, rest: &[u8]) -> Option<usize> {
        const ENDINGS: [&[u8]; 3] = [b"\n", b"\r\n", b"\r"];
        self.ending = self.ending.or_else(|| ENDINGS.into_iter().find(|ending| rest.starts_with(ending)));
        self.ending.filter(|ending| rest.starts_with(ending)).map(<[u8]>::len)
    }

    fn end_marker(&mut self, after: &[u8]) -> Result<Cut> {
        if self.scanned > 0 || !matches!(after.first(), Some(b'\n' | b'\r')) {
            return Err(bad_format("end-of-copy marker is not alone on its line"));
        }
        let mismatch = || bad_format("end-of-copy marker does not match previous newline style");
        self.ending_at(after).map(|_| Cut::End).ok_or_else(mismatch)
    }
}

fn stray_break(byte: u8, is_csv: bool) -> Error {
    let (name, escape) = if byte == b'\r' { ("carriage return", "\"\\r\"") } else { ("newline", "\"\\n\"") };
    let (kind, remedy) = if is_csv { ("unquoted", "quoted CSV field") } else { ("literal", escape) };
    bad_format(format!("{kind} {name} found in data")).hint(format!("Use {remedy} to represent {name}."))
}
