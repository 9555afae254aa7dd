//! The messages of COPY, in both directions.

use futures::{SinkExt, StreamExt};
use pgwire::messages::PgWireFrontendMessage as Message;
use pgwire::messages::copy::{CopyDone, CopyInResponse, CopyOutResponse};
use tarn_types::{Error, Result, SqlState};
use tokio::sync::mpsc;

use super::handler::Handler;
use super::reader::{Frame, Reader};
use super::rows::RowWriter;
use super::{connection_lost, protocol_violation};
use crate::copy::{Decoded, Decoder, Encoder, HEADER, TRAILER};
use crate::statement::{Formats, Load, Rows, blocking};

/// Clients often send a message for each row, so messages are joined into pieces of this size.
const PIECE_BYTES: usize = 512 << 10;
/// How many decoded batches may wait for the engine.
const WAITING_BATCHES: usize = 8;

/// Where the data of a COPY FROM goes, each piece with whether it is the last.
pub type Pieces = mpsc::Sender<Result<(Vec<u8>, bool)>>;

/// Passes on what the client sends, up to the end of its data. An error ends the session.
pub async fn relay(reader: &mut Reader, pieces: Pieces) -> Result<()> {
    let (mut data, mut is_over) = (Vec::new(), false);
    while !is_over && !pieces.is_closed() {
        let Frame { tag, message } = reader.next().await?.ok_or_else(connection_lost)?;
        is_over = tag != b'd' && tag != b'H' && tag != b'S';
        let piece = match message? {
            Message::CopyData(message) => {
                data.extend_from_slice(&message.data);
                if data.len() < PIECE_BYTES {
                    continue;
                }
                Ok((std::mem::take(&mut data), false))
            }
            Message::CopyDone(_) => Ok((std::mem::take(&mut data), true)),
            Message::CopyFail(failure) => {
                Err(Error::new(SqlState::QUERY_CANCELED, format!("COPY from stdin failed: {}", failure.message)))
            }
            // A client may send these after every Execute, not knowing that this one is a COPY.
            Message::Flush(_) | Message::Sync(_) => continue,
            _ => return Err(protocol_violation(format!("unexpected message type {tag:#04X} during COPY from stdin"))),
        };
        is_over |= pieces.send(piece).await.is_err();
    }
    Ok(())
}

impl Handler<'_> {
    /// Reading, decoding and writing overlap, and each waits for the next, so little is in memory at a time.
    pub async fn copy_in(&mut self, load: Box<Load>, mut decoder: Box<Decoder>) -> Result<u64> {
        let (binary, width) = (decoder.is_binary(), decoder.width());
        self.writer.send(CopyInResponse::new(binary.into(), width as i16, vec![binary.into(); width]));
        self.writer.flush().await?;
        let (sender, mut pieces) = mpsc::channel(1);
        self.copy_requests.send(sender).map_err(|_| connection_lost())?;

        let (mut feed, fed) = futures::channel::mpsc::channel(WAITING_BATCHES);
        let writer = &mut *self.writer;
        let ticket = std::sync::Arc::clone(&self.session.backend.ticket);
        let hides_notices = self.session.options().hide_notices;
        // The engine must not take an error here for the end of the rows, so the feed outlives this future.
        let decode = async {
            loop {
                let away = ticket.away();
                let (piece, is_last) = pieces.recv().await.ok_or_else(connection_lost)??;
                drop(away);
                let step = blocking(move || Ok((decoder.decode(&piece, is_last), decoder))).await?;
                let (Decoded { batches, notices }, returned) = step;
                decoder = returned;
                notices.iter().filter(|_| !hides_notices).for_each(|notice| writer.notice("NOTICE", notice));
                writer.flush().await?;
                let mut is_over = is_last;
                for batch in batches {
                    is_over |= batch.is_err();
                    is_over |= feed.send(batch).await.is_err();
                }
                if is_over {
                    feed.close_channel();
                    return Ok::<_, Error>(());
                }
            }
        };
        Ok(tokio::try_join!(load.run(&mut self.session, fed.boxed()), decode)?.0)
    }

    /// As in PostgreSQL, each row is a message, and the binary header shares the first.
    pub async fn copy_out(&mut self, mut rows: Rows, mut encoder: Box<Encoder>) -> Result<u64> {
        let (binary, fields) = (encoder.is_binary(), rows.fields().to_vec());
        self.writer.send(CopyOutResponse::new(binary.into(), fields.len() as i16, vec![binary.into(); fields.len()]));
        if encoder.has_header() {
            self.writer.append(b'd', |out| {
                encoder.write_header(&fields, out);
                Ok(())
            })?;
        }
        let (zone, formats) = (self.session.options().time_zone.clone(), Formats::all_binary(true));
        let (mut header, mut count) = (HEADER, 0);
        while let Some(batch) = rows.next().await? {
            let values = RowWriter::new(&fields, &batch, &formats, &zone);
            let write = |row, out: &mut Vec<u8>| {
                if binary {
                    out.extend_from_slice(std::mem::take(&mut header));
                    return values.write(row, out);
                }
                encoder.write_row(&fields, &batch, row, &zone, out);
                Ok(())
            };
            self.send_each(b'd', batch.len, write).await?;
            count += batch.len as u64;
        }
        if binary {
            self.writer.append(b'd', |out| {
                out.extend(header.iter().chain(TRAILER));
                Ok(())
            })?;
        }
        self.writer.send(CopyDone::new());
        Ok(count)
    }
}
