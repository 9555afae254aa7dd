//! Sends a result's batches as messages, as fast as the client reads them.

use pgwire::messages::extendedquery::PortalSuspended;
use tarn_types::{Batch, Field, Flat, Result, Type, Vector, Zone, binary, text};

use super::handler::Handler;
use super::writer::{reserve_length, set_length};
use crate::statement::{Cursor, Format, Formats};

/// Fewer bytes than this wait for more, so that a short result leaves in one packet with its completion.
const FLUSH_BYTES: usize = 8 << 10;
/// A batch of wide rows is sent in pieces of about this size.
const PIECE_BYTES: usize = 256 << 10;

/// The columns of a batch, with all that stays the same from row to row.
pub struct RowWriter<'a> {
    columns: Vec<(&'a Type, &'a Vector, &'a Flat, Format)>,
    zone: &'a Zone,
}

impl<'a> RowWriter<'a> {
    pub fn new(fields: &'a [Field], batch: &'a Batch, formats: &Formats, zone: &'a Zone) -> Self {
        let columns = fields.iter().zip(&batch.columns).enumerate();
        let columns = columns.map(|(index, (field, vector))| (&field.ty, vector, vector.base(), formats.get(index)));
        Self { columns: columns.collect(), zone }
    }

    /// Appends the number of values, and then each after its length.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(&(self.columns.len() as u16).to_be_bytes());
        for &(ty, vector, values, format) in &self.columns {
            let (row, slot) = (vector.base_index(row), reserve_length(out));
            if values.is_null(row) {
                continue;
            }
            match format {
                Format::Text => text::write(ty, values, row, self.zone, out),
                Format::Binary => binary::write(ty, values, row, out),
            }
            set_length(out, slot, slot + 4)?;
        }
        Ok(())
    }
}

impl Handler<'_> {
    /// Sends DataRow messages until the rows end, or until `limit` of them suspend the portal.
    pub async fn send_rows(&mut self, cursor: &mut Cursor, formats: &Formats, limit: i64, is_last: bool) -> Result<()> {
        let (zone, mut allowed) = (self.session.options().time_zone.clone(), limit);
        while let Some(batch) = cursor.advance(&mut allowed).await? {
            let rows = RowWriter::new(cursor.rows.fields(), &batch, formats, &zone);
            self.send_each(b'D', batch.len, |row, out| rows.write(row, out)).await?;
        }
        if allowed > 0 {
            return self.complete(cursor.rows.tag(limit.abs_diff(allowed)), is_last).await;
        }
        self.send_notices()?;
        self.writer.send(PortalSuspended::new());
        Ok(())
    }

    /// Sends a message with this `tag` for each of some rows.
    pub async fn send_each(
        &mut self,
        tag: u8,
        rows: usize,
        mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let mut row = 0;
        while row < rows {
            let first = row;
            while row < rows && self.writer.pending() < PIECE_BYTES {
                self.writer.append(tag, |out| write(row, out))?;
                row += 1;
            }
            let sent = self.session.count_rows((row - first) as u64);
            self.session.database.metrics.rows_sent.add(sent);
            if self.writer.pending() >= FLUSH_BYTES {
                let _away = self.session.backend.ticket.away();
                self.writer.flush().await?;
            }
        }
        Ok(())
    }
}
