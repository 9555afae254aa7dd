//! The limit on connections.

use std::sync::Arc;

use bytes::BytesMut;
use pgwire::messages::Message;
use pgwire::messages::response::ErrorResponse;
use tarn_types::{Error, Result, SqlState};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::writer::report_fields;

/// Room for clients that are logging in or cancelling a query while every session's seat is taken.
const FEWEST_SPARE: usize = 32;

pub type Seat = OwnedSemaphorePermit;

pub struct Seats {
    /// The most sessions.
    most: usize,
    sessions: Arc<Semaphore>,
    sockets: Arc<Semaphore>,
}

impl Seats {
    pub fn new(most: usize) -> Self {
        let seats = |count| Arc::new(Semaphore::new(count));
        Self { most, sessions: seats(most), sockets: seats(most + most.max(FEWEST_SPARE)) }
    }

    pub fn for_session(&self) -> Result<Seat> {
        Arc::clone(&self.sessions).try_acquire_owned().map_err(|_| self.full())
    }

    /// Without a seat, the client is told so at once, whatever it has asked.
    pub async fn for_socket(&self, stream: &mut TcpStream) -> Option<Seat> {
        if let Ok(seat) = Arc::clone(&self.sockets).try_acquire_owned() {
            return Some(seat);
        }
        let mut refusal = BytesMut::new();
        ErrorResponse::new(report_fields("FATAL", &self.full(), None)).encode(&mut refusal).ok()?;
        // A new socket has room for it, so this never waits for the client.
        let _ = stream.write_all(&refusal).await;
        None
    }

    fn full(&self) -> Error {
        Error::new(SqlState::TOO_MANY_CONNECTIONS, "sorry, too many clients already")
            .detail(format!("The server takes {} connections.", self.most))
            .hint("Close idle connections, or raise --max-connections.")
    }
}
