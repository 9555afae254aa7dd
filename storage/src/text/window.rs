//! Moves through a file's text, and cuts it into chunks of whole rows. All of it blocks.
//!
//! Cutting is the one step that goes in order. It knows where each row starts, so chunks are parsed side by side with
//! nothing to guess.

use std::sync::Arc;

use encoding_rs::Encoding;
use tarn_types::buffer::Buffer;
use tarn_types::{Charset, Error, Result, SqlState};

use super::bytes::Source;
use super::encoding::Decoder;
use crate::store::Store;
use crate::table::ListedFile;

pub(super) const CHUNK_BYTES: usize = 1 << 20;
/// A file's last chunk has at least so much of it, so that a footer is never divided.
const TAIL_BYTES: usize = 16 << 10;
const LONGEST_ROW: usize = 64 << 20;
/// How far past its text a chunk can be read.
pub(crate) const PADDING: usize = 64;

/// Whole rows of a file, as UTF-8 that has no NUL.
#[derive(Clone)]
pub(crate) struct Chunk {
    /// The text, and at least [`PADDING`] bytes of anything. String views may point into it.
    pub buffer: Buffer,
    pub len: usize,
    pub charset: Charset,
    /// The number of the line on which it begins, from 1.
    pub first_line: u64,
    /// A file always has a last chunk, which may be empty.
    pub is_last: bool,
}

impl Chunk {
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}

/// The text of a file that has been read and not yet given out.
pub(crate) struct Window {
    decoder: Decoder,
    text: Vec<u8>,
    line: u64,
    has_ended: bool,
    gave_last: bool,
    /// The size of the file, by which a small one gets a small buffer.
    stored_bytes: usize,
    chunk_bytes: usize,
}

impl Window {
    /// Reads about one chunk's worth.
    pub(super) fn open(
        store: &Arc<Store>,
        file: &ListedFile,
        encoding: Option<&'static Encoding>,
        chunk_bytes: usize,
    ) -> Result<Self> {
        let decoder = Decoder::new(Source::open(store, file)?, encoding)?;
        let (text, stored_bytes) = (Vec::new(), file.size as usize);
        let mut window = Self { decoder, text, line: 1, has_ended: false, gave_last: false, stored_bytes, chunk_bytes };
        window.fill(chunk_bytes + TAIL_BYTES).map(|()| window)
    }

    /// May end in the middle of a row, unless it [is all that is left](Self::has_ended).
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn encoding_name(&self) -> &'static str {
        self.decoder.encoding_name()
    }

    /// A guess at the size of all the text.
    pub(super) fn expected_bytes(&self) -> usize {
        const USUAL_COMPRESSION: usize = 4;
        self.stored_bytes.saturating_mul(if self.decoder.source.is_compressed { USUAL_COMPRESSION } else { 1 })
    }

    fn fill(&mut self, len: usize) -> Result<()> {
        while self.text.len() < len && !self.has_ended {
            let missing = len - self.text.len();
            self.text.reserve_exact(missing.min(self.expected_bytes()) + PADDING);
            let read = self.decoder.read(missing, &mut self.text);
            self.has_ended =
                read.map_err(|error| error.context(format!("line {}", self.line + line_ends(&self.text))))?;
        }
        Ok(())
    }

    /// Drops what comes before the first row.
    pub fn skip(&mut self, len: usize) -> Result<()> {
        self.fill(len)?;
        let len = len.min(self.text.len());
        self.line += line_ends(&self.text[..len]);
        self.text.drain(..len);
        Ok(())
    }

    /// `cut` is as [`super::format::Layout::cut`].
    pub fn next_chunk(&mut self, cut: &dyn Fn(&[u8]) -> usize) -> Result<Option<Chunk>> {
        if self.gave_last {
            return Ok(None);
        }
        let mut size = self.chunk_bytes;
        let len = loop {
            self.fill(size + TAIL_BYTES)?;
            let len = if self.has_ended { self.text.len() } else { cut(&self.text[..self.text.len() - TAIL_BYTES]) };
            if len > 0 || self.has_ended {
                break len;
            }
            size *= 2;
            if size > LONGEST_ROW {
                let message = format!("a row is longer than {} MB", LONGEST_ROW >> 20);
                let error = Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message);
                return Err(error.hint("A quote may not be closed.").context(format!("line {}", self.line)));
            }
        };
        let mut rest = Vec::with_capacity(if self.has_ended { 0 } else { self.chunk_bytes + TAIL_BYTES + PADDING });
        rest.extend_from_slice(&self.text[len..]);
        let mut text = std::mem::replace(&mut self.text, rest);
        let first_line = self.line;
        self.line += line_ends(&text[..len]);
        self.gave_last = self.has_ended;
        text.resize(len + PADDING, 0);
        let (buffer, charset) = (Buffer::from_vec(text), self.decoder.charset);
        Ok(Some(Chunk { buffer, len, charset, first_line, is_last: self.has_ended }))
    }
}

/// Lines end with LF, or in text that has none, with CR.
pub(crate) fn line_ends(text: &[u8]) -> u64 {
    let count = |end| memchr::memchr_iter(end, text).count() as u64;
    Some(count(b'\n')).filter(|&count| count > 0).unwrap_or_else(|| count(b'\r'))
}
