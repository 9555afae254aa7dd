//! Buffers messages for the client.
//!
//! A statement may be dropped at any await, or panic in the middle of a row. Either way the client sees only whole
//! messages, so the error that follows is understood.

use std::io;

use bytes::{BufMut, BytesMut};
use pgwire::messages::Message;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};
use pgwire::tokio::server::MaybeTls;
use tarn_types::{Error, Field, Result, SqlState, Subject};
use tokio::io::{AsyncWriteExt, WriteHalf};

use crate::statement::{Format, Formats, Heading};

/// More capacity than this is given back after a flush.
const KEPT_CAPACITY: usize = 512 << 10;

pub struct Writer {
    socket: WriteHalf<MaybeTls>,
    buffer: Vec<u8>,
    /// How much of `buffer` the socket has taken.
    sent: usize,
    /// How much of `buffer` is whole messages.
    complete: usize,
    scratch: BytesMut,
}

impl Writer {
    pub fn new(socket: WriteHalf<MaybeTls>) -> Self {
        Self { socket, buffer: Vec::new(), sent: 0, complete: 0, scratch: BytesMut::new() }
    }

    /// Buffers the message whose body `encode` appends, unless that fails.
    #[inline]
    pub fn append(&mut self, tag: u8, encode: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.buffer.truncate(self.complete);
        self.buffer.push(tag);
        let slot = reserve_length(&mut self.buffer);
        encode(&mut self.buffer)?;
        set_length(&mut self.buffer, slot, slot)?;
        self.complete = self.buffer.len();
        Ok(())
    }

    /// Buffers a message, unless it is longer than clients accept for its type.
    pub fn send(&mut self, message: impl Message) {
        self.scratch.clear();
        if let Err(error) = message.encode(&mut self.scratch) {
            return tracing::warn!("could not encode a message: {error}");
        }
        self.buffer.truncate(self.complete);
        self.buffer.extend_from_slice(&self.scratch);
        self.complete = self.buffer.len();
    }

    /// `sql` is the text that the error's position refers to.
    pub fn error(&mut self, severity: &str, error: &Error, sql: Option<&str>) {
        self.send(ErrorResponse::new(report_fields(severity, error, sql)));
    }

    pub fn notice(&mut self, severity: &str, notice: &Error) {
        self.send(NoticeResponse::new(report_fields(severity, notice, None)));
    }

    pub fn row_description(&mut self, heading: &Heading, formats: &Formats) -> Result<()> {
        self.append(b'T', |out| {
            out.put_u16(heading.fields.len() as u16);
            for (index, (Field { name, ty }, origin)) in heading.fields.iter().zip(&heading.origins).enumerate() {
                out.put_slice(without_nul(name).as_bytes());
                out.put_u8(0);
                out.put_u32(origin.relation);
                out.put_i16(origin.number);
                out.put_u32(ty.oid());
                out.put_i16(ty.typlen());
                out.put_i32(origin.typmod);
                out.put_i16((formats.get(index) == Format::Binary).into());
            }
            Ok(())
        })
    }

    /// The bytes that wait for a flush.
    pub fn pending(&self) -> usize {
        self.complete - self.sent
    }

    /// Waits until the socket has taken everything, which is what slows a query to its client's pace.
    pub async fn flush(&mut self) -> Result<()> {
        self.drain().await.map_err(|error| {
            Error::new(SqlState::CONNECTION_FAILURE, format!("could not send data to client: {error}"))
        })
    }

    async fn drain(&mut self) -> io::Result<()> {
        while self.sent < self.complete {
            match self.socket.write(&self.buffer[self.sent..self.complete]).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                bytes => self.sent += bytes,
            }
        }
        (self.sent, self.complete) = (0, 0);
        self.buffer.clear();
        self.buffer.shrink_to(KEPT_CAPACITY);
        self.socket.flush().await
    }

    pub async fn close(&mut self) -> io::Result<()> {
        self.drain().await?;
        self.socket.shutdown().await
    }
}

/// Appends a length of -1, which as it stands means NULL, and returns where it is.
#[inline]
pub fn reserve_length(out: &mut Vec<u8>) -> usize {
    out.extend_from_slice(&(-1i32).to_be_bytes());
    out.len() - 4
}

/// Stores, at `slot`, the number of bytes from `start` on.
#[inline]
pub fn set_length(out: &mut [u8], slot: usize, start: usize) -> Result<()> {
    let length = i32::try_from(out.len() - start)
        .map_err(|_| Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "cannot send a row of 2 GB or more"))?;
    out[slot..slot + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

pub fn report_fields(severity: &str, error: &Error, sql: Option<&str>) -> Vec<(u8, String)> {
    let position = sql.zip(error.position).map(|(sql, offset)| character_position(sql, offset).to_string());
    let fields = [
        (b'S', Some(severity)),
        (b'V', Some(severity)),
        (b'C', Some(error.state.code())),
        (b'M', Some(error.message.as_str())),
        (b'D', error.detail.as_deref()),
        (b'H', error.hint.as_deref()),
        (b'P', position.as_deref()),
        (b'W', error.context.as_deref()),
        (b'R', error.routine),
    ];
    let objects = error.objects.iter().map(|(subject, name)| {
        let code = match subject {
            Subject::Schema => b's',
            Subject::Table => b't',
            Subject::Column => b'c',
            Subject::Constraint => b'n',
        };
        (code, Some(name.as_str()))
    });
    fields.into_iter().chain(objects).filter_map(|(code, text)| Some((code, without_nul(text?)))).collect()
}

/// The protocol counts characters, from 1.
fn character_position(sql: &str, offset: usize) -> usize {
    sql.char_indices().take_while(|(start, _)| *start < offset).count() + 1
}

/// A NUL ends a string on the wire, and names and values from a lake may hold one.
fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
