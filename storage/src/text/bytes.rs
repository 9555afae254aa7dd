//! A file's bytes from first to last, decompressed if its first bytes say that it is compressed. All of it blocks.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::executor::block_on;
use tarn_types::{Error, Result, SqlState};
use url::Url;

use crate::Fetch;
use crate::store::{Store, local_error, local_path};
use crate::table::ListedFile;

/// Requests to a bucket start small, for the sake of detection and LIMIT, and grow to this size and number.
const FIRST_REQUEST_BYTES: u64 = 256 << 10;
const REQUEST_BYTES: u64 = 4 << 20;
const REQUESTS_AHEAD: usize = 4;
/// How much is looked at to tell the compression and the encoding.
const HEAD_BYTES: u64 = 512;

pub struct Source {
    /// The first bytes that `rest` gives.
    pub(super) head: Vec<u8>,
    pub(super) is_compressed: bool,
    rest: Box<dyn Read + Send>,
}

impl Source {
    pub(crate) fn open(store: &Arc<Store>, file: &ListedFile) -> Result<Self> {
        let stored = match local_path(&file.url) {
            Some(path) => {
                let open = std::fs::File::open(&path).map_err(|error| local_error(&path, &error))?;
                Self::peek(open.take(file.size), false)?
            }
            None => {
                let (store, url) = (Arc::clone(store), file.url.clone());
                let ranges = Ranges { store, url, unasked: 0..file.size, ahead: VecDeque::new(), part: Bytes::new() };
                Self::peek(ranges, false)?
            }
        };
        match stored.head[..] {
            [0x1f, 0x8b, ..] => Self::peek(flate2::read::MultiGzDecoder::new(stored.rest), true),
            // The second is a frame to skip, with which parallel compressors begin.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Self::peek(zstd::Decoder::new(stored.rest).map_err(|error| explain(error, true))?, true)
            }
            _ => Ok(stored),
        }
    }

    fn peek(mut bytes: impl Read + Send + 'static, is_compressed: bool) -> Result<Self> {
        let mut head = Vec::new();
        bytes.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| explain(error, is_compressed))?;
        Ok(Self { rest: Box::new(Read::chain(Cursor::new(head.clone()), bytes)), head, is_compressed })
    }

    /// Appends `len` bytes, or else all that are left, and tells whether it was those.
    pub fn read(&mut self, len: usize, out: &mut Vec<u8>) -> Result<bool> {
        let read = self.rest.by_ref().take(len as u64).read_to_end(out);
        Ok(read.map_err(|error| explain(error, self.is_compressed))? < len)
    }

    /// The most memory that requests for a file hold at once.
    pub fn memory(file: &ListedFile) -> usize {
        let most = REQUEST_BYTES * (REQUESTS_AHEAD as u64 + 1);
        if local_path(&file.url).is_some() { 0 } else { file.size.min(most) as usize }
    }
}

fn explain(error: io::Error, is_compressed: bool) -> Error {
    error.downcast::<Error>().unwrap_or_else(|error| match is_compressed && error.raw_os_error().is_none() {
        true => Error::new(SqlState::DATA_CORRUPTED, format!("compressed file is truncated or corrupt: {error}")),
        false => Error::new(SqlState::IO_ERROR, format!("could not read the file: {error}")),
    })
}

/// A file in a bucket.
struct Ranges {
    store: Arc<Store>,
    url: Url,
    unasked: Range<u64>,
    ahead: VecDeque<Fetch<Vec<Bytes>>>,
    part: Bytes,
}

impl Ranges {
    fn ask_ahead(&mut self) {
        let requests = if self.unasked.start < REQUEST_BYTES { 1 } else { REQUESTS_AHEAD };
        while self.ahead.len() < requests && !self.unasked.is_empty() {
            let Range { start, end } = self.unasked;
            self.unasked.start = end.min(start + (start * 4).clamp(FIRST_REQUEST_BYTES, REQUEST_BYTES));
            let (store, url, range) = (Arc::clone(&self.store), self.url.clone(), start..self.unasked.start);
            self.ahead.push_back(Fetch::spawn(self.store.runtime(), async move { store.read(&url, &[range]).await }));
        }
    }
}

impl Read for Ranges {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.part.is_empty() {
            self.ask_ahead();
            let Some(request) = self.ahead.pop_front() else { return Ok(0) };
            self.part = block_on(request).map_err(io::Error::other)?.pop().unwrap_or_default();
        }
        let len = out.len().min(self.part.len());
        self.part.copy_to_slice(&mut out[..len]);
        Ok(len)
    }
}
