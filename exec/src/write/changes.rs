//! The sink for the rows of INSERT, UPDATE, DELETE and MERGE, which [`Layout`] describes.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tarn_expr::true_rows;
use tarn_planner::dml::{Layout, Removal};
use tarn_storage::Deletions;
use tarn_types::{Batch, Error, Physical, Result, SqlState, Type, Value, Vector, Zone, text};

use super::files::{Files, Part};
use crate::memory::Reservation;
use crate::pipeline::{Sink, Writer};
use crate::query::Query;

/// How much of each value the error for a failing row shows.
const SHOWN_CHARACTERS: usize = 64;

pub struct Changes {
    layout: Layout,
    /// The types of the table's columns.
    types: Vec<Type>,
    zone: Zone,
    files: Arc<Files>,
    feed: Option<Arc<Files>>,
    gathered: Mutex<Gathered>,
    /// Pays for the rows of RETURNING.
    memory: Mutex<Reservation>,
}

#[derive(Default)]
pub struct Gathered {
    pub rows: u64,
    pub deleted: Deletions,
    /// Each batch with its morsel.
    pub returned: Vec<(u64, Batch)>,
}

impl Changes {
    pub fn new(
        query: &Query,
        layout: Layout,
        types: Vec<Type>,
        files: Arc<Files>,
        feed: Option<Arc<Files>>,
    ) -> Arc<Self> {
        let (zone, memory) = (query.context.time_zone.clone(), query.pool.reservation("the rows of RETURNING"));
        Arc::new(Self { layout, types, zone, files, feed, gathered: Mutex::default(), memory: Mutex::new(memory) })
    }

    pub fn take(&self) -> Gathered {
        std::mem::take(&mut self.gathered.lock())
    }

    /// Records the rows that a batch takes out, and gives the batch without those that were taken out before.
    fn remove(&self, batch: Batch) -> Result<Batch> {
        let ids = batch.columns[Layout::ROW_ID].flat();
        match self.layout.removal {
            Removal::Nothing | Removal::Everything => {}
            Removal::EachOnce => _ = self.gathered.lock().deleted.add(ids.slots()),
            Removal::FirstMatch => {
                let (ids, deleted) = (ids.slots::<i64>(), &mut self.gathered.lock().deleted);
                let first = (0..batch.len as u32).filter(|&row| deleted.add(&[ids[row as usize]]) == 1);
                return Ok(only(batch.clone(), first.collect()).compact());
            }
            Removal::OnlyMatch => {
                let ids = ids.valid_rows().map_or_else(|| ids.clone().into_owned(), |matched| ids.take(&matched));
                if !ids.is_empty() && self.gathered.lock().deleted.add(ids.slots()) < ids.len() {
                    return Err(Error::new(
                        SqlState::CARDINALITY_VIOLATION,
                        "MERGE command cannot affect row a second time",
                    )
                    .hint("Ensure that not more than one source row matches any one target row."));
                }
            }
        }
        Ok(batch)
    }

    fn check_constraints(&self, batch: &Batch) -> Result<()> {
        if self.layout.violations.is_empty() {
            return Ok(());
        }
        let violations = batch.columns[Layout::VIOLATION].flat();
        let Some(row) = (0..batch.len).find(|&row| !violations.is_null(row)) else { return Ok(()) };
        let mut error = self.layout.violations[violations.slots::<i32>()[row] as usize].clone();
        if let Some(input) = &self.layout.input {
            let line = batch.columns[self.layout.line()].flat().slots::<i64>()[row];
            error = error.context(format!("COPY {}, line {line}", input.table));
        }
        if !self.layout.shows_rows {
            return Err(error);
        }
        let values = self.types.iter().zip(&batch.columns[self.layout.new_row()]);
        let values: Vec<_> = values.map(|(ty, column)| self.show(ty, &column.get(row))).collect();
        Err(error.detail(format!("Failing row contains ({}).", values.join(", "))))
    }

    fn show(&self, ty: &Type, value: &Value) -> String {
        let whole = if value.is_null() { "null".to_owned() } else { text::to_string(ty, value, &self.zone) };
        match whole.char_indices().nth(SHOWN_CHARACTERS) {
            Some((end, _)) => format!("{}...", &whole[..end]),
            None => whole,
        }
    }
}

impl Sink for Changes {
    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(ChangeWriter {
            part: self.files.borrow(),
            feed: self.feed.as_ref().map(Files::borrow),
            changes: self,
        }))
    }
}

struct ChangeWriter {
    changes: Arc<Changes>,
    part: Part,
    feed: Option<Part>,
}

impl Writer for ChangeWriter {
    fn write(&mut self, morsel: u64, batch: Batch) -> Result<()> {
        let (changes, layout) = (&*self.changes, &self.changes.layout);
        let batch = changes.remove(batch.compact())?;
        changes.check_constraints(&batch)?;
        let adding = true_rows(&batch.columns[Layout::ADDS]);
        if let Some(feed) = &mut self.feed {
            feed_batches(layout, &batch, &adding).try_for_each(|changes| feed.write(morsel, changes))?;
        }
        if !adding.is_empty() {
            self.part.write(morsel, only(columns(&batch, layout.new_row()), adding))?;
        }
        let returned = columns(&batch, layout.returning()..batch.columns.len());
        changes.memory.lock().grow(returned.bytes())?;
        let mut gathered = changes.gathered.lock();
        gathered.rows += batch.len as u64;
        if !returned.columns.is_empty() && returned.len > 0 {
            gathered.returned.push((morsel, returned));
        }
        Ok(())
    }

    fn poll_ready(&mut self, morsel: u64, context: &mut Context) -> Poll<()> {
        ready!(self.part.poll_ready(morsel, context));
        self.feed.as_mut().map_or(Poll::Ready(()), |feed| feed.poll_ready(morsel, context))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.feed.into_iter().chain([self.part]).for_each(Part::give_back);
        Ok(())
    }
}

fn columns(batch: &Batch, range: Range<usize>) -> Batch {
    Batch::new(batch.columns[range].to_vec(), batch.len)
}

fn only(mut batch: Batch, rows: Vec<u32>) -> Batch {
    batch.select(rows);
    batch
}

/// The rows of the change data feed, in a batch for each type of change.
fn feed_batches(layout: &Layout, batch: &Batch, adding: &[u32]) -> impl Iterator<Item = Batch> {
    let ids = batch.columns[Layout::ROW_ID].flat();
    let (inserted, updated): (Vec<u32>, _) = adding.iter().partition(|&&row| ids.is_null(row as usize));
    let deleted = (0..batch.len as u32).filter(|row| adding.binary_search(row).is_err()).collect();
    let changes = [
        ("delete", layout.old_row(), deleted),
        ("update_preimage", layout.old_row(), updated.clone()),
        ("update_postimage", layout.new_row(), updated),
        ("insert", layout.new_row(), inserted),
    ];
    changes.into_iter().filter(|(_, _, rows)| !rows.is_empty()).map(|(kind, version, rows)| {
        let mut changed = columns(batch, version);
        changed.columns.push(Vector::constant(&Value::text(kind), Physical::Bytes, batch.len));
        only(changed, rows)
    })
}
