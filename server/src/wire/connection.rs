//! The loop of an open session: reads a message, has it handled, and watches for reasons to stop the work.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::OptionFuture;
use tarn_types::{Error, Result, SqlState};
use tokio::sync::{mpsc, watch};

use super::copy::{self, Pieces};
use super::handler::Handler;
use super::reader::{Frame, Reader};
use super::writer::Writer;
use super::{connection_lost, protocol_violation, terminated};
use crate::lifecycle::Busy;
use crate::session::{Session, Status};
use crate::statement::panic_error;

/// A long pipeline's replies are sent once there are this many bytes of them, without waiting for its Sync.
const PIPELINE_BYTES: usize = 64 << 10;

pub struct Connection<'a> {
    reader: &'a mut Reader,
    handler: Handler<'a>,
    cancel: watch::Receiver<()>,
    /// How a COPY FROM asks for the messages that follow.
    copy_requests: mpsc::UnboundedReceiver<Pieces>,
    /// An extended-protocol message has failed, so all others are discarded up to the next Sync.
    skipping: bool,
    /// The last thing sent was ReadyForQuery.
    idle: bool,
    /// Present from a request until the client has been told that its transaction is over.
    busy: Option<Busy>,
}

impl<'a> Connection<'a> {
    pub fn new(reader: &'a mut Reader, writer: &'a mut Writer, session: Session) -> Self {
        let (cancel, (sender, copy_requests)) = (session.backend.cancel.subscribe(), mpsc::unbounded_channel());
        let handler = Handler::new(writer, session, sender);
        Self { reader, handler, cancel, copy_requests, skipping: false, idle: false, busy: None }
    }

    /// Returns when the client leaves, or with the error that ends the session.
    pub async fn run(mut self) -> Result<()> {
        self.ready().await?;
        while let Some(frame) = self.receive().await? {
            match frame.tag {
                b'X' => break,
                b'S' => self.ready().await?,
                _ if self.skipping => {}
                b'H' => self.handler.writer.flush().await?,
                // What is left of a COPY that failed.
                b'd' | b'c' | b'f' => {}
                b'p' => return Err(protocol_violation("unexpected password message")),
                _ => self.request(frame).await?,
            }
        }
        Ok(())
    }

    async fn ready(&mut self) -> Result<()> {
        (self.skipping, self.idle) = (false, true);
        self.handler.ready_for_query().await;
        self.handler.writer.flush().await
    }

    async fn receive(&mut self) -> Result<Option<Frame>> {
        let waits = self.reader.is_drained();
        let session = &self.handler.session;
        let (status, limit) = (session.status(), session.idle_timeout().filter(|_| self.idle));
        let (lifecycle, _away) = (Arc::clone(&session.database.lifecycle), session.backend.ticket.away());
        self.busy.take_if(|_| self.idle && status == Status::Idle);
        let frame = tokio::select! {
            biased;
            () = lifecycle.draining(), if self.busy.is_none() => return Err(terminated()),
            frame = self.reader.next() => frame,
            Some(()) = OptionFuture::from(limit.map(tokio::time::sleep)) => return Err(idle_error(status)),
        };
        if waits {
            // Any request so far was for work that has ended.
            self.cancel.mark_unchanged();
        }
        if self.reader.take_news() {
            self.handler.session.share_view(false);
        }
        frame
    }

    /// Handles a message that asks for work. Dropping that work is what stops a query.
    async fn request(&mut self, Frame { tag, message }: Frame) -> Result<()> {
        self.idle = false;
        self.busy.get_or_insert_with(|| self.handler.session.database.lifecycle.busy());
        let shield = self.handler.session.shield.clone();
        shield.lower();
        let cancelled = async {
            self.cancel.changed().await.expect("the session keeps the sender");
            shield.lowered().await;
        };
        let work = AssertUnwindSafe(self.handler.handle(tag, message, self.reader.sync_is_next())).catch_unwind();
        let outcome = tokio::select! {
            biased;
            () = cancelled => {
                Err(Error::new(SqlState::QUERY_CANCELED, "canceling statement due to user request"))
            }
            outcome = work => outcome.unwrap_or_else(|panic| Err(panic_error(&*panic))),
            error = listen(self.reader, &mut self.copy_requests) => return Err(error),
        };
        if let Err(error) = &outcome {
            self.handler.fail(error);
            self.skipping = true;
        }
        if matches!(tag, b'Q' | b'F') {
            self.ready().await?;
        } else if outcome.is_err() || self.handler.writer.pending() >= PIPELINE_BYTES {
            self.handler.writer.flush().await?;
        }
        Ok(())
    }
}

/// Attends to the client while a request is handled, until it has gone or can no longer be understood.
async fn listen(reader: &mut Reader, copy_requests: &mut mpsc::UnboundedReceiver<Pieces>) -> Error {
    loop {
        let pieces = tokio::select! {
            biased;
            Some(pieces) = copy_requests.recv() => pieces,
            () = reader.closed() => return connection_lost(),
        };
        if let Err(error) = copy::relay(reader, pieces).await {
            return error;
        }
    }
}

fn idle_error(status: Status) -> Error {
    let (state, kind) = match status {
        Status::Idle => (SqlState::IDLE_SESSION_TIMEOUT, "idle-session"),
        Status::InBlock | Status::Failed => (SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT, "idle-in-transaction"),
    };
    Error::new(state, format!("terminating connection due to {kind} timeout"))
}
