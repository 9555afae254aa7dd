//! Cuts the client's bytes into messages, with the checks that pgwire's decoder lacks.

use bytes::{Buf, BytesMut};
use pgwire::messages::{DecodeContext, PgWireFrontendMessage};
use pgwire::tokio::server::MaybeTls;
use tarn_types::{Result, text};
use tokio::io::{AsyncReadExt, ReadHalf};

use super::protocol_violation;

/// The longest message from a client that has not authenticated, as in PostgreSQL.
const STRANGER_LIMIT: usize = 10_000;
/// The longest message in a session.
const SESSION_LIMIT: usize = 256 << 20;
/// How much of what the client sends next is read while a statement runs.
const READ_AHEAD: usize = 1 << 20;
const READ_SIZE: usize = 32 << 10;
/// The types of message that a client may send after its start-up packet.
const TAGS: &[u8] = b"pQPBDECHSXFdcf";

/// A whole message. If its body is malformed, the connection can still go on with the next one.
pub struct Frame {
    /// The message's type, or 0 for the start-up packet, which has none.
    pub tag: u8,
    pub message: Result<PgWireFrontendMessage>,
}

pub struct Reader {
    socket: ReadHalf<MaybeTls>,
    buffer: BytesMut,
    context: DecodeContext,
    limit: usize,
    has_news: bool,
}

impl Reader {
    /// `buffer` holds what was read past the TLS negotiation.
    pub fn new(socket: ReadHalf<MaybeTls>, buffer: BytesMut) -> Self {
        let mut context = DecodeContext::default();
        context.awaiting_frontend_ssl = false;
        Self { socket, buffer, context, limit: STRANGER_LIMIT, has_news: false }
    }

    /// Allows long messages, once the client has authenticated.
    pub fn trust(&mut self) {
        self.limit = SESSION_LIMIT;
    }

    /// Whether all that the client has sent so far has been handed on.
    pub fn is_drained(&self) -> bool {
        self.buffer.is_empty()
    }

    /// Whether any bytes have arrived since the last call.
    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// Whether the next message has begun to arrive, and is a Sync.
    pub fn sync_is_next(&self) -> bool {
        self.buffer.first() == Some(&b'S')
    }

    /// The next message, or `None` if the client has gone. After an error the stream cannot be followed any more.
    pub async fn next(&mut self) -> Result<Option<Frame>> {
        loop {
            if let Some(frame) = self.take_frame()? {
                return Ok(Some(frame));
            }
            if !self.fill().await {
                return Ok(None);
            }
        }
    }

    /// Returns when the client has gone. Whatever it sends meanwhile is kept.
    pub async fn closed(&mut self) {
        while self.buffer.len() < READ_AHEAD {
            if !self.fill().await {
                return;
            }
        }
        std::future::pending().await
    }

    /// The buffer grows with what arrives, not with the length that a message claims.
    async fn fill(&mut self) -> bool {
        self.buffer.reserve(READ_SIZE);
        let has_read = self.socket.read_buf(&mut self.buffer).await.is_ok_and(|bytes| bytes > 0);
        self.has_news |= has_read;
        has_read
    }

    fn take_frame(&mut self) -> Result<Option<Frame>> {
        let tagged = !self.context.awaiting_frontend_startup;
        let start = usize::from(tagged);
        let Some(mut length) = self.buffer.get(start..start + 4) else { return Ok(None) };
        let (tag, length) = (if tagged { self.buffer[0] } else { 0 }, length.get_u32() as usize);
        if tagged && !TAGS.contains(&tag) {
            return Err(protocol_violation(format!("invalid frontend message type {tag}")));
        }
        if !(4..=self.limit).contains(&length) {
            let detail = format!("The message has {length} bytes, and the limit is {}.", self.limit);
            return Err(protocol_violation("invalid message length").detail(detail));
        }
        if self.buffer.len() < start + length {
            return Ok(None);
        }
        let bytes = self.buffer.split_to(start + length);
        if length > READ_AHEAD {
            // Otherwise the session would hold on to the memory of its longest message.
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        let message = check_strings(tag, &bytes[start + 4..]).and_then(|()| self.decode(bytes));
        self.context.awaiting_frontend_startup = false;
        Ok(Some(Frame { tag, message }))
    }

    fn decode(&self, mut bytes: BytesMut) -> Result<PgWireFrontendMessage> {
        let invalid = || protocol_violation("invalid message format");
        let decoded = PgWireFrontendMessage::decode(&mut bytes, &self.context);
        decoded.map_err(|error| invalid().detail(format!("{error}.")))?.ok_or_else(invalid)
    }
}

/// pgwire would replace invalid UTF-8, and read an unterminated string as an empty one.
fn check_strings(tag: u8, body: &[u8]) -> Result<()> {
    let count = match tag {
        b'Q' | b'E' | b'D' | b'C' => 1,
        b'P' | b'B' => 2,
        _ => 0,
    };
    let mut rest = body;
    for _ in 0..count {
        let end = memchr::memchr(0, rest).ok_or_else(|| protocol_violation("invalid string in message"))?;
        text::from_utf8(&rest[..end])?;
        rest = &rest[end + 1..];
    }
    // Running only what comes before a NUL could drop a WHERE clause.
    if tag == b'Q' && !rest.is_empty() { Err(protocol_violation("invalid message format")) } else { Ok(()) }
}
