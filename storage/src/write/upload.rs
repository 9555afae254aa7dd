//! Sends files to the store while more is being encoded, and says when the encoder should wait.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::channel::mpsc;
use futures::task::AtomicWaker;
use url::Url;

use crate::scan::Fetch;
use crate::store::{Piece, Store};

/// The size of every part of a file but the last. Some stores want them equal, and all want 5 MiB or more.
pub(super) const PART_BYTES: usize = 8 << 20;

/// The bytes that one task has encoded and the store has not yet taken.
#[derive(Default)]
pub(super) struct Backlog {
    bytes: AtomicUsize,
    waker: AtomicWaker,
}

impl Backlog {
    pub fn bytes(&self) -> usize {
        self.bytes.load(SeqCst)
    }

    /// Pending while more than `most` is on its way, or more than a part if that is larger.
    pub fn poll_ready(&self, most: usize, context: &mut Context) -> Poll<()> {
        self.waker.register(context.waker());
        if self.bytes() <= most.max(PART_BYTES) { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Counts `bytes` until they are dropped, whether or not they were stored.
    pub fn track(self: &Arc<Self>, bytes: Bytes) -> Bytes {
        self.bytes.fetch_add(bytes.len(), SeqCst);
        Bytes::from_owner(Unsent { bytes, backlog: Arc::clone(self) })
    }
}

struct Unsent {
    bytes: Bytes,
    backlog: Arc<Backlog>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.backlog.bytes.fetch_sub(self.bytes.len(), SeqCst);
        self.backlog.waker.wake();
    }
}

/// A large file on its way, part by part. If this is dropped unfinished, the file never appears.
pub(super) struct Upload {
    pieces: mpsc::UnboundedSender<Piece>,
    outcome: Fetch<()>,
}

impl Upload {
    pub fn start(store: &Arc<Store>, file: Url) -> Self {
        let (pieces, received) = mpsc::unbounded();
        let own = Arc::clone(store);
        Self { pieces, outcome: Fetch::spawn(store.runtime(), async move { own.put_in_parts(&file, received).await }) }
    }

    /// If the upload has failed, [`Self::finish`] says why.
    pub fn send(&self, part: Bytes) {
        let _ = self.pieces.unbounded_send(Piece::Part(part));
    }

    /// Completes once the file is durable.
    pub fn finish(self) -> Fetch<()> {
        let _ = self.pieces.unbounded_send(Piece::End);
        self.outcome
    }
}
