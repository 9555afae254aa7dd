//! Buffers messages for the client.
//!
//! A statement may be dropped at any await, or panic in the middle of a row. Either way the client sees only whole
//! messages, so the error that follows is understood.

use std::io;

use bytes::BytesMut;
use pgwire::messages::Message;
use pgwire::messages::data::{FieldDescription, RowDescription};
use pgwire::messages::response::{ErrorResponse, NoticeResponse};
use pgwire::tokio::server::MaybeTls;
use tarn_types::{Error, Field, Result, SqlState};
use tokio::io::{AsyncWriteExt, WriteHalf};

use super::cursor::{Format, Formats};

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

    /// Buffers the message that `encode` appends, unless it fails.
    #[inline]
    pub fn append(&mut self, encode: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.buffer.truncate(self.complete);
        encode(&mut self.buffer)?;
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

    pub fn row_description(&mut self, fields: &[Field], formats: &Formats) {
        let describe = |(index, Field { name, ty }): (usize, &Field)| {
            let format = i16::from(formats.get(index) == Format::Binary);
            FieldDescription::new(without_nul(name), 0, 0, ty.oid(), ty.typlen(), ty.typmod(), format)
        };
        self.send(RowDescription::new(fields.iter().enumerate().map(describe).collect()));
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

fn report_fields(severity: &str, error: &Error, sql: Option<&str>) -> Vec<(u8, String)> {
    let position = sql.zip(error.position).map(|(sql, offset)| character_position(sql, offset).to_string());
    let fields = [
        (b'S', Some(severity)),
        (b'V', Some(severity)),
        (b'C', Some(error.state.code())),
        (b'M', Some(error.message.as_str())),
        (b'D', error.detail.as_deref()),
        (b'H', error.hint.as_deref()),
        (b'P', position.as_deref()),
    ];
    fields.into_iter().filter_map(|(code, text)| Some((code, without_nul(text?)))).collect()
}

/// The protocol counts characters, from 1.
fn character_position(sql: &str, offset: usize) -> usize {
    sql.char_indices().take_while(|(start, _)| *start < offset).count() + 1
}

/// A NUL ends a string on the wire, and names and values from a lake may hold one.
fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
