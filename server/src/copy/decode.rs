//! Turns the data of a COPY FROM, in pieces cut anywhere, into batches.

use std::sync::Arc;

use tarn_planner::copy::{Format, Header, Input, Options, Verbosity};
use tarn_types::{BATCH_ROWS, Batch, Error, Field, FlatBuilder, Result, SqlState, Type, Value, ValueRef, Zone, text};

use super::fields::{Fields, Meaning};
use super::lines::Lines;
use super::{Cut, bad_format, binary, choose};

/// A row is held whole, and one unclosed quote would make all the data a row.
const MAX_ROW_BYTES: usize = 256 << 20;
/// How much of a line or value an error shows.
const SHOWN_BYTES: usize = 100;

pub struct Decoder {
    input: Arc<Input>,
    options: Options,
    zone: Zone,
    /// When the transaction began.
    now: i64,
    force_not_null: Vec<bool>,
    force_null: Vec<bool>,
    /// What has arrived of the current row.
    pending: Vec<u8>,
    lines: Lines,
    awaits_header: bool,
    has_ended: bool,
    /// The rows before the current one, with a header line.
    rows_read: i64,
    rows_skipped: u64,
    fields: Fields,
    /// The current row, which is added only once all its values are good.
    cells: Vec<Cell>,
    columns: Vec<FlatBuilder>,
    decoded: Decoded,
}

enum Cell {
    Value(Value),
    /// The field is text, and so needs no copy of its own.
    Text,
    Default,
}

/// What a piece of the data gave.
#[derive(Default)]
pub struct Decoded {
    /// An error comes last, after the rows before it, which may have errors of their own.
    pub batches: Vec<Result<Batch>>,
    pub notices: Vec<Error>,
}

impl Decoder {
    pub fn new(input: Arc<Input>, options: Options, zone: Zone, now: i64) -> Result<Self> {
        Ok(Self {
            force_not_null: choose("FORCE_NOT_NULL", &options.force_not_null, &options, &input.fields)?,
            force_null: choose("FORCE_NULL", &options.force_null, &options, &input.fields)?,
            pending: Vec::new(),
            lines: Lines::default(),
            awaits_header: options.format == Format::Binary || options.header != Header::Absent,
            has_ended: false,
            rows_read: 0,
            rows_skipped: 0,
            fields: Fields::default(),
            cells: Vec::new(),
            columns: builders(&input),
            decoded: Decoded::default(),
            input,
            options,
            zone,
            now,
        })
    }

    pub fn width(&self) -> usize {
        self.input.fields.len()
    }

    pub fn is_binary(&self) -> bool {
        self.options.format == Format::Binary
    }

    /// Takes the next piece of the data. It must not be called again after an error.
    pub fn decode(&mut self, piece: &[u8], is_last: bool) -> Decoded {
        let mut data = std::mem::take(&mut self.pending);
        data.extend_from_slice(piece);
        let outcome = self.read_rows(&data, is_last).map_err(|error| error.context(self.place()));
        self.end_batch();
        match outcome {
            Ok(_) if is_last => self.count_skipped(),
            Ok(read) => drop(data.drain(..read)),
            Err(error) => self.decoded.batches.push(Err(error)),
        }
        self.pending = data;
        std::mem::take(&mut self.decoded)
    }

    /// Tells how many bytes it has done with.
    fn read_rows(&mut self, data: &[u8], is_all: bool) -> Result<usize> {
        let mut rest = data;
        while !self.has_ended {
            let cut = match self.options.format {
                Format::Binary if self.awaits_header => binary::cut_header(rest, is_all)?,
                Format::Binary => binary::cut_row(rest, is_all, self.width())?,
                _ => self.lines.cut(rest, is_all, &self.options)?,
            };
            match cut {
                Cut::Row { length, next } => {
                    self.read_row(&rest[..length])?;
                    (self.rows_read, rest) = (self.rows_read + 1, &rest[next..]);
                }
                Cut::Skip(length) => (self.awaits_header, rest) = (false, &rest[length..]),
                Cut::Incomplete if rest.len() > MAX_ROW_BYTES => {
                    let message = format!("a row of COPY data is longer than {} MB", MAX_ROW_BYTES >> 20);
                    return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
                }
                Cut::Incomplete if !is_all => return Ok(data.len() - rest.len()),
                Cut::Incomplete | Cut::End => self.has_ended = true,
            }
        }
        if self.awaits_header {
            self.read_row(b"")?;
        }
        Ok(data.len())
    }

    fn read_row(&mut self, row: &[u8]) -> Result<()> {
        self.cells.clear();
        if self.is_binary() {
            self.read_binary(row)?;
        } else {
            self.read_line(row).map_err(|error| error.context(format!("{}: \"{}\"", self.place(), shown(row))))?;
        }
        if self.cells.len() == self.width() {
            self.add_row();
        }
        Ok(())
    }

    fn read_binary(&mut self, row: &[u8]) -> Result<()> {
        for (Field { name, ty }, bytes) in self.input.fields.iter().zip(binary::values(row)) {
            let value = bytes.map_or(Ok(Value::Null), |bytes| tarn_types::binary::parse(ty, bytes));
            let value = value.map_err(|error| error.context(format!("{}, column {name}", self.place())))?;
            self.cells.push(Cell::Value(value));
        }
        Ok(())
    }

    /// Leaves fewer cells than columns for a line that is skipped.
    fn read_line(&mut self, line: &[u8]) -> Result<()> {
        let is_header = std::mem::take(&mut self.awaits_header);
        if is_header && self.options.header != Header::Match {
            return Ok(());
        }
        self.fields.split(line, &self.options)?;
        if is_header {
            return self.check_header();
        }
        if self.fields.count() > self.width() {
            return Err(bad_format("extra data after last expected column"));
        }
        for (index, Field { name, ty }) in self.input.fields.iter().enumerate() {
            let missing = || bad_format(format!("missing data for column \"{name}\""));
            let (meaning, bytes) = self.fields.get(index).ok_or_else(missing)?;
            let cell = match meaning {
                Meaning::Null if !self.force_not_null[index] => Cell::Value(Value::Null),
                Meaning::Value if self.force_null[index] && bytes == self.options.null.as_bytes() => {
                    Cell::Value(Value::Null)
                }
                Meaning::Default if self.input.has_default[index] => Cell::Default,
                Meaning::Default => {
                    let detail = format!("Column \"{name}\" has no default value.");
                    return Err(bad_format("unexpected default marker in COPY data").detail(detail));
                }
                Meaning::Null | Meaning::Value => match (text::from_utf8(bytes)?, ty) {
                    (_, Type::Text) => Cell::Text,
                    (value, _) => match text::parse_at(ty, value, &self.zone, self.now) {
                        Ok(value) => Cell::Value(value),
                        Err(error) => return self.reject(error, &name.clone(), &shown(bytes)),
                    },
                },
            };
            self.cells.push(cell);
        }
        Ok(())
    }

    fn check_header(&self) -> Result<()> {
        let (found, width) = (self.fields.count(), self.width());
        if found != width {
            return Err(bad_format(format!("wrong number of fields in header line: got {found}, expected {width}")));
        }
        for (index, Field { name, .. }) in self.input.fields.iter().enumerate() {
            let found = match self.fields.get(index) {
                None | Some((Meaning::Null, _)) => format!("null value (\"{}\")", self.options.null),
                Some((_, bytes)) if bytes == name.as_bytes() => continue,
                Some((_, bytes)) => format!("\"{}\"", shown(bytes)),
            };
            let number = index + 1;
            let message =
                format!("column name mismatch in header line field {number}: got {found}, expected \"{name}\"");
            return Err(bad_format(message));
        }
        Ok(())
    }

    /// Skips a row whose `value` is not of its column's type, or fails if the options allow no more of that.
    fn reject(&mut self, error: Error, column: &str, value: &str) -> Result<()> {
        let context = format!("{}, column {column}: \"{value}\"", self.place());
        let Some(limit) = self.options.reject_limit else { return Err(error.context(context)) };
        self.rows_skipped += 1;
        if self.options.verbosity == Verbosity::Verbose {
            let place = format!("at line {} for column \"{column}\"", self.line());
            self.notice(format!("skipping row due to data type incompatibility {place}: \"{value}\""));
        }
        if self.rows_skipped > limit {
            let message = format!("skipped more than REJECT_LIMIT ({limit}) rows due to data type incompatibility");
            return Err(Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message).context(context));
        }
        Ok(())
    }

    fn add_row(&mut self) {
        let line = ValueRef::I64(self.line());
        let values = self.cells.iter().enumerate().map(|(index, cell)| match cell {
            Cell::Value(value) => value.into(),
            Cell::Text => self.fields.get(index).map_or(ValueRef::Null, |(_, bytes)| ValueRef::Bytes(bytes)),
            Cell::Default => ValueRef::Null,
        });
        let flagged = if self.options.default.is_some() { &self.cells[..] } else { &[] };
        let flags = flagged.iter().map(|cell| ValueRef::Bool(matches!(cell, Cell::Default)));
        self.columns
            .iter_mut()
            .zip(values.chain(flags).chain([line]))
            .for_each(|(column, value)| column.push_ref(value));
        if self.columns[0].len() == BATCH_ROWS {
            self.end_batch();
        }
    }

    fn end_batch(&mut self) {
        let len = self.columns[0].len();
        if len > 0 {
            let columns = std::mem::replace(&mut self.columns, builders(&self.input));
            let columns = columns.into_iter().map(|column| column.finish().into()).collect();
            self.decoded.batches.push(Ok(Batch::new(columns, len)));
        }
    }

    fn count_skipped(&mut self) {
        if self.rows_skipped > 0 && self.options.verbosity != Verbosity::Silent {
            let rows = if self.rows_skipped == 1 { "row was" } else { "rows were" };
            self.notice(format!("{} {rows} skipped due to data type incompatibility", self.rows_skipped));
        }
    }

    fn notice(&mut self, message: String) {
        self.decoded.notices.push(Error::new(SqlState::SUCCESSFUL_COMPLETION, message));
    }

    /// The number of the line that the current row has reached.
    fn line(&self) -> i64 {
        self.rows_read + self.lines.quoted_breaks + 1
    }

    fn place(&self) -> String {
        format!("COPY {}, line {}", self.input.table, self.line())
    }
}

fn builders(input: &Input) -> Vec<FlatBuilder> {
    input.columns.iter().map(|column| FlatBuilder::new(column.ty.narrowest())).collect()
}

fn shown(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if text.len() <= SHOWN_BYTES {
        text.into()
    } else {
        format!("{}...", &text[..text.floor_char_boundary(SHOWN_BYTES)])
    }
}
