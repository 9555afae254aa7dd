//! The rows that a COPY INTO sets aside, from the scan that meets them to a file in the table's folder.

use std::sync::Arc;

use parking_lot::Mutex;
use tarn_exec::Reservation;
use tarn_storage::{BadRow, Collector, Lake, RejectedFile, Snapshot, rejected_fields};
use tarn_types::{BATCH_ROWS, Error, Result, Value};

use crate::session::Session;
use crate::statement::rows::batch;

/// How many of them VALIDATE reports.
const PREVIEWED: usize = 50;

pub struct Rejected {
    limit: u64,
    /// Each with its file, and the memory that pays for them.
    rows: Mutex<(Vec<(String, BadRow)>, Reservation)>,
}

impl Rejected {
    pub fn new(session: &Session, limit: u64) -> Self {
        Self { limit, rows: Mutex::new((Vec::new(), session.database.engine.reservation("rows that are set aside"))) }
    }

    pub fn collector(self: &Arc<Self>) -> Collector {
        let rejected = Arc::clone(self);
        Arc::new(move |file, row| {
            /// For the error, and what else a row has besides its text.
            const OVERHEAD: usize = 512;
            let (rows, memory) = &mut *rejected.rows.lock();
            if rows.len() as u64 == rejected.limit {
                let detail = format!("More than rejectLimit ({}) rows cannot be read.", rejected.limit);
                return Err(row.into_error(file).detail(detail));
            }
            memory.grow(OVERHEAD + file.len() + 2 * row.text.len())?;
            rows.push((file.to_owned(), row));
            Ok(())
        })
    }

    pub fn count(&self) -> u64 {
        self.rows.lock().0.len() as u64
    }

    /// In the order of the files.
    fn take(&self) -> Vec<(String, BadRow)> {
        let mut rows = std::mem::take(&mut self.rows.lock().0);
        rows.sort_by(|a, b| (&a.0, a.1.line).cmp(&(&b.0, b.1.line)));
        rows
    }

    /// Notices for the first rows, and one that counts them all.
    pub fn preview(&self) -> Vec<Error> {
        let rows = self.take();
        let count = (!rows.is_empty()).then(|| super::notice(format!("rows that would be set aside: {}", rows.len())));
        rows.into_iter().take(PREVIEWED).map(|(file, row)| row.into_error(&file)).chain(count).collect()
    }

    /// Writes the rows, if there are any, with the `timestamptz` of their transaction. Blocks.
    pub fn store(&self, lake: &Lake, table: &Snapshot, now: i64) -> Result<Option<RejectedFile>> {
        let rows = self.take();
        if rows.is_empty() {
            return Ok(None);
        }
        let values = |(file, BadRow { line, field, text, reason }): &(String, BadRow)| {
            let error =
                reason.detail.iter().fold(reason.message.clone(), |message, detail| format!("{message}: {detail}"));
            let [column, value] = field
                .as_ref()
                .map_or([Value::Null, Value::Null], |(column, value)| [Value::text(column), Value::text(value)]);
            vec![
                Value::I64(now),
                Value::text(file),
                Value::I64(*line as i64),
                column,
                value,
                Value::text(&error),
                Value::text(text),
            ]
        };
        let ((mut export, file), fields) = (lake.start_rejected(table)?, rejected_fields());
        for rows in rows.chunks(BATCH_ROWS) {
            export.write(&batch(&fields, &rows.iter().map(values).collect::<Vec<_>>()))?;
        }
        export.finish().map(|_| Some(file))
    }
}
