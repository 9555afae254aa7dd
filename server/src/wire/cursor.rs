//! Sends a result's batches as DataRow messages, as fast as the client reads them.

use std::num::NonZeroUsize;
use std::ops::Range;

use pgwire::messages::extendedquery::PortalSuspended;
use tarn_types::{Batch, Error, Field, Result, SqlState, Zone, binary, text};

use super::protocol_violation;
use super::writer::Writer;
use crate::session::Session;
use crate::statement::Rows;

/// Fewer bytes than this wait for more, so that a short result leaves in one packet with its completion.
const FLUSH_BYTES: usize = 8 << 10;
/// A batch of wide rows is sent in pieces of about this size.
const PIECE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Binary,
}

/// The formats of some values: all text, one format for all, or one for each.
#[derive(Clone, Default)]
pub struct Formats(Vec<Format>);

impl Formats {
    pub fn new(codes: &[i16], values: usize, kind: &str) -> Result<Self> {
        if codes.len() > 1 && codes.len() != values {
            let given = codes.len();
            return Err(protocol_violation(format!("bind message has {given} {kind} formats but {values} values")));
        }
        let format = |code: &i16| match code {
            0 => Ok(Format::Text),
            1 => Ok(Format::Binary),
            _ => Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("unsupported format code: {code}"))),
        };
        codes.iter().map(format).collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, index: usize) -> Format {
        self.0.get(index).or(self.0.first()).copied().unwrap_or(Format::Text)
    }
}

/// A result, and how much of it has been sent.
pub struct Cursor {
    rows: Rows,
    formats: Formats,
    batch: Batch,
    unsent: Range<usize>,
}

impl Cursor {
    pub fn new(rows: Rows, formats: Formats) -> Self {
        Self { rows, formats, batch: Batch::new(Vec::new(), 0), unsent: 0..0 }
    }

    pub fn fields(&self) -> &[Field] {
        self.rows.fields()
    }

    /// Sends rows until they end, which gives the command tag, or until `limit` of them suspend the portal.
    pub async fn send(
        &mut self,
        limit: Option<NonZeroUsize>,
        writer: &mut Writer,
        session: &Session,
    ) -> Result<Option<String>> {
        let limit = limit.map_or(usize::MAX, NonZeroUsize::get);
        let mut sent = 0;
        while sent < limit {
            if self.unsent.is_empty() {
                let Some(batch) = self.rows.next().await? else {
                    self.batch = Batch::new(Vec::new(), 0);
                    return Ok(Some(self.rows.tag(sent)));
                };
                (self.unsent, self.batch) = (0..batch.len, batch);
            }
            let rows = self.encode_piece(limit - sent, writer, &session.options().time_zone)?;
            session.database.metrics.rows_sent.add(rows as u64);
            sent += rows;
            if writer.pending() >= FLUSH_BYTES {
                writer.flush().await?;
            }
        }
        writer.send(PortalSuspended::new());
        Ok(None)
    }

    /// Buffers up to `limit` rows of the batch, and returns how many.
    fn encode_piece(&mut self, limit: usize, writer: &mut Writer, zone: &Zone) -> Result<usize> {
        let mut rows = 0;
        while rows < limit
            && writer.pending() < PIECE_BYTES
            && let Some(row) = self.unsent.next()
        {
            writer.append(|out| self.encode_row(row, zone, out))?;
            rows += 1;
        }
        Ok(rows)
    }

    fn encode_row(&self, row: usize, zone: &Zone, out: &mut Vec<u8>) -> Result<()> {
        out.push(b'D');
        let message = reserve_length(out);
        out.extend_from_slice(&(self.batch.columns.len() as u16).to_be_bytes());
        for (index, (column, Field { ty, .. })) in self.batch.columns.iter().zip(self.fields()).enumerate() {
            let (values, row) = (column.base(), column.base_index(row));
            let value = reserve_length(out);
            if values.is_null(row) {
                continue;
            }
            match self.formats.get(index) {
                Format::Text => text::write(ty, values, row, zone, out),
                Format::Binary => binary::write(ty, values, row, out),
            }
            set_length(out, value, value + 4)?;
        }
        set_length(out, message, message)
    }
}

/// Appends a length of -1, which as it stands means NULL, and returns where it is.
fn reserve_length(out: &mut Vec<u8>) -> usize {
    out.extend_from_slice(&(-1i32).to_be_bytes());
    out.len() - 4
}

/// Stores, at `slot`, the number of bytes from `start` on.
fn set_length(out: &mut [u8], slot: usize, start: usize) -> Result<()> {
    let length = i32::try_from(out.len() - start)
        .map_err(|_| Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "cannot send a row of 2 GB or more"))?;
    out[slot..slot + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}
