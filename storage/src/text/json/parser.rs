//! Turns a chunk of JSON into batches.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tarn_types::jsonb::{JsonText, Kind};
use tarn_types::{BATCH_ROWS, Batch, Error, FlatBuilder, Result, SqlState, ValueRef};

use super::JsonLayout;
use super::rows::{self, Member, Rows};
use super::values::{Cell, SAMPLE_HINT, convert, shown};
use crate::text::format::{Parser, Request};
use crate::text::{BadRow, Chunk, position_of};

pub(super) struct JsonParser {
    text: String,
    rows: Rows,
    columns: Columns,
}

/// Puts the values of a row in the places of their targets.
struct Columns {
    layout: Arc<JsonLayout>,
    request: Arc<Request>,
    /// What each key that has been met is, by its text with quotes and escapes.
    uses: FxHashMap<Box<str>, Use>,
    /// The same for the keys of the last row, in their order, which the next is likely to repeat.
    expected: Vec<(String, Use)>,
}

#[derive(Clone, Copy)]
enum Use {
    Target(usize),
    Unwanted,
    /// The scan is of all the table's columns, and none of them is for this key.
    Lost,
}

/// Why a row is bad, and the column and value that it is about.
struct Fault<'a> {
    reason: Error,
    column: Option<String>,
    value: JsonText<'a>,
}

impl JsonParser {
    pub fn new(layout: &Arc<JsonLayout>, chunk: &Chunk, request: &Arc<Request>) -> Result<Self> {
        let (layout, request) = (Arc::clone(layout), Arc::clone(request));
        Ok(Self {
            text: rows::text_of(chunk)?.to_owned(),
            rows: Rows::new(chunk, layout.framing),
            columns: Columns { layout, request, uses: FxHashMap::default(), expected: Vec::new() },
        })
    }
}

impl Parser for JsonParser {
    fn next(&mut self, bad: &mut Vec<BadRow>) -> Result<Option<Batch>> {
        let Self { text, rows, columns } = self;
        let targets = columns.request.targets.iter();
        let mut builders: Vec<_> =
            targets.map(|it| FlatBuilder::with_capacity(it.field.ty.physical(), BATCH_ROWS)).collect();
        let mut cells: Vec<Option<Cell>> = builders.iter().map(|_| None).collect();
        let (mut members, mut len) = (Vec::new(), 0);
        while len + bad.len() < BATCH_ROWS
            && let Some(row) = rows.next(text, &mut members)?
        {
            cells.fill_with(|| None);
            match row.map(|row| (row, columns.read(row, &members, &mut cells))) {
                Ok((_, Ok(()))) => {
                    for (builder, cell) in builders.iter_mut().zip(&cells) {
                        builder.push_ref(cell.as_ref().map_or(ValueRef::Null, Cell::value));
                    }
                    len += 1;
                }
                Ok((row, Err(Fault { reason, column, value }))) => {
                    let (line, field) =
                        (rows.line_of(text, value.as_str()), column.map(|it| (it, value.as_str().to_owned())));
                    bad.push(BadRow { line, field, text: row.as_str().to_owned(), reason });
                }
                Err(line) => bad.push(line),
            }
        }
        let batch = || Batch::new(builders.into_iter().map(|builder| builder.finish().into()).collect(), len);
        Ok((len > 0 || !bad.is_empty()).then(batch))
    }
}

impl Columns {
    fn read<'a>(
        &mut self,
        row: JsonText<'a>,
        members: &[Member<'a>],
        cells: &mut [Option<Cell<'a>>],
    ) -> Result<(), Fault<'a>> {
        let whole = |reason| Fault { reason, column: None, value: row };
        if self.layout.keys.is_none() {
            let target = self.request.targets.iter().position(|target| target.source.is_some());
            return target.map_or(Ok(()), |target| self.put(target, row, cells));
        }
        if row.kind() != Kind::Object {
            let message = format!("the row {} is not an object", shown(row.as_str()));
            let error = Error::new(SqlState::BAD_COPY_FILE_FORMAT, message);
            return Err(whole(error.hint("With records => false, each row is one value of any kind.")));
        }
        for (place, &(key, value)) in members.iter().enumerate() {
            match self.use_of(place, key).map_err(whole)? {
                Use::Target(target) => self.put(target, value, cells)?,
                Use::Lost if value.kind() != Kind::Null => {
                    let message =
                        format!("key {} first appears after the rows that gave the columns", shown(key.as_str()));
                    let reason = Error::new(SqlState::UNDEFINED_COLUMN, message).hint(SAMPLE_HINT);
                    return Err(Fault { reason, column: key.unquoted().ok().map(String::from), value });
                }
                Use::Lost | Use::Unwanted => {}
            }
        }
        Ok(())
    }

    fn put<'a>(&self, at: usize, value: JsonText<'a>, cells: &mut [Option<Cell<'a>>]) -> Result<(), Fault<'a>> {
        let target = &self.request.targets[at];
        let fault = |reason| Fault { reason, column: Some(target.field.name.clone()), value };
        if cells[at].is_some() {
            let message = format!("the row has a second value for one key: {}", shown(value.as_str()));
            return Err(fault(Error::new(SqlState::DUPLICATE_JSON_OBJECT_KEY_VALUE, message)));
        }
        cells[at] = Some(convert(value, target, &self.request.zone).map_err(fault)?);
        Ok(())
    }

    fn use_of(&mut self, place: usize, key: JsonText) -> Result<Use> {
        if let Some((_, known)) = self.expected.get(place).filter(|(expected, _)| expected == key.as_str()) {
            return Ok(*known);
        }
        let found = match self.uses.get(key.as_str()) {
            Some(&known) => known,
            None => {
                let found = self.look_up(&key.unquoted()?);
                self.uses.insert(key.as_str().into(), found);
                found
            }
        };
        match self.expected.get_mut(place) {
            Some(slot) => {
                key.as_str().clone_into(&mut slot.0);
                slot.1 = found;
            }
            None => self.expected.push((key.as_str().to_owned(), found)),
        }
        Ok(found)
    }

    /// A key that detection did not see may yet be a column that is declared, or that another file has.
    fn look_up(&self, key: &str) -> Use {
        let Request { targets, wants_every_key, .. } = &*self.request;
        if let Some(source) = self.layout.keys.iter().flatten().position(|known| known == key) {
            return targets.iter().position(|target| target.source == Some(source)).map_or(Use::Unwanted, Use::Target);
        }
        let late = position_of(targets.iter().map(|target| target.field.name.as_str()), key);
        let late = late.filter(|&at| targets[at].is_declared || targets[at].field.name == key);
        late.map_or(if *wants_every_key { Use::Lost } else { Use::Unwanted }, Use::Target)
    }
}
