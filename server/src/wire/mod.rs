//! PostgreSQL's wire protocol, versions 3.0 and 3.2.
//!
//! pgwire supplies the message codec, TLS negotiation and SCRAM. The connection loop and the portals are Tarn's own,
//! because pgwire's handlers buffer whole results and cannot stop a query that is sending rows.

mod access;
mod cancel;
mod connection;
mod cursor;
mod extended;
mod handler;
mod reader;
mod startup;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use pgwire::tokio::server::negotiate_tls;
use tarn_types::{Error, Result, SqlState};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

pub use self::access::Access;
use self::cancel::CancelKeys;
use self::connection::Connection;
use self::reader::Reader;
use self::writer::Writer;
use crate::database::Database;

/// How long a client has to authenticate.
const STARTUP_TIME: Duration = Duration::from_secs(60);
/// How long a client that is not reading can hold up the end of its connection.
const FAREWELL_TIME: Duration = Duration::from_secs(2);

/// What the connections to one listener share.
pub struct Endpoint {
    database: Arc<Database>,
    access: Access,
    cancel_keys: CancelKeys,
    /// Every connection holds a receiver until it has closed.
    stopping: watch::Sender<bool>,
}

impl Endpoint {
    pub fn new(database: Arc<Database>, access: Access) -> Self {
        Self { database, access, cancel_keys: CancelKeys::default(), stopping: watch::Sender::new(false) }
    }

    /// Talks to one client until the connection ends.
    pub async fn serve(self: Arc<Self>, stream: TcpStream) {
        let mut stopping = self.stopping.subscribe();
        let deadline = Instant::now() + STARTUP_TIME;
        let parts = match timeout_at(deadline, negotiate_tls::<()>(stream, self.access.tls())).await {
            Ok(Ok(Some(framed))) => framed.into_parts(),
            Ok(Err(error)) => return tracing::info!("could not negotiate TLS with a client: {error}"),
            Ok(Ok(None)) | Err(_) => return,
        };
        let (input, output) = tokio::io::split(parts.io);
        let (mut reader, mut writer) = (Reader::new(input, parts.read_buf), Writer::new(output));
        let client = parts.codec.client_info;

        let ending = tokio::select! {
            ending = self.converse(&mut reader, &mut writer, client.is_secure, deadline) => ending,
            _ = stopping.wait_for(|stopping| *stopping) => {
                Err(Error::new(SqlState::ADMIN_SHUTDOWN, "terminating connection due to administrator command"))
            }
        };
        if let Err(error) = ending {
            if error.state != SqlState::ADMIN_SHUTDOWN {
                tracing::info!("closing the connection from {}: {}", client.socket_addr, error.message);
            }
            writer.error("FATAL", &error, None);
        }
        // The client may be gone already, and there is nobody else to tell.
        let _ = timeout(FAREWELL_TIME, writer.close()).await;
    }

    /// Any error that comes out of here is fatal, so none during authentication can leave the client admitted.
    async fn converse(&self, reader: &mut Reader, writer: &mut Writer, secure: bool, deadline: Instant) -> Result<()> {
        let admitted = timeout_at(deadline, startup::admit(self, reader, writer, secure)).await;
        match admitted
            .map_err(|_| Error::new(SqlState::QUERY_CANCELED, "canceling authentication due to timeout"))??
        {
            Some((session, cancel)) => Connection::new(reader, writer, session, cancel).run().await,
            None => Ok(()),
        }
    }

    /// Ends every session, and waits for their clients to be told.
    pub async fn shut_down(&self) {
        self.stopping.send_replace(true);
        // Clients that are still negotiating TLS have nothing to be told.
        let _ = timeout(FAREWELL_TIME, self.stopping.closed()).await;
    }
}

fn protocol_violation(message: impl ToString) -> Error {
    Error::new(SqlState::PROTOCOL_VIOLATION, message.to_string())
}

/// Checks text from a client, which like PostgreSQL's may hold no NUL.
fn utf8(bytes: &[u8]) -> Result<&str> {
    let invalid = match std::str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => return Ok(text),
        Ok(_) => 0,
        Err(error) => bytes[error.valid_up_to()],
    };
    let message = format!("invalid byte sequence for encoding \"UTF8\": {invalid:#04x}");
    Err(Error::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message))
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Error::internal(format!("could not get random bytes: {error}")))?;
    Ok(bytes)
}
