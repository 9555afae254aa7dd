//! PostgreSQL's wire protocol, versions 3.0 and 3.2.
//!
//! pgwire supplies the message codec, TLS negotiation and SCRAM. The connection loop and the portals are Tarn's own,
//! because pgwire's handlers buffer whole results and cannot stop a query that is sending rows.

mod access;
mod connection;
mod copy;
mod extended;
mod handler;
mod local;
mod reader;
mod rows;
mod seats;
mod startup;
mod transcript;
mod writer;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use pgwire::tokio::server::{MaybeTls, negotiate_tls};
use tarn_types::{Error, Result, SqlState};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

pub use self::access::Access;
use self::connection::Connection;
pub use self::local::{CancelKey, LocalClient};
use self::reader::Reader;
use self::seats::Seats;
pub use self::transcript::{Notice, Transcript};
use self::writer::Writer;
use crate::database::Database;

/// How long a client has to authenticate.
const STARTUP_TIME: Duration = Duration::from_secs(60);
/// How long a client that is not reading can hold up the end of its connection.
const FAREWELL_TIME: Duration = Duration::from_secs(2);

/// The other end of a connection.
#[derive(Clone, Copy)]
struct Peer {
    address: SocketAddr,
    server_address: SocketAddr,
    channel: Channel,
}

#[derive(Clone, Copy, PartialEq)]
enum Channel {
    Plain,
    Tls,
    /// To a [`LocalClient`], which acts for someone on the HTTP port.
    Console,
}

/// What the connections to one listener share.
pub struct Endpoint {
    database: Arc<Database>,
    access: Access,
    seats: Seats,
    /// Every connection that is past TLS holds a receiver until it has closed.
    stopping: watch::Sender<bool>,
}

impl Endpoint {
    pub fn new(database: Arc<Database>, access: Access) -> Self {
        Self { seats: Seats::new(database.max_connections), database, access, stopping: watch::Sender::new(false) }
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    /// Talks to one client until the connection ends.
    pub async fn serve(self: Arc<Self>, mut stream: TcpStream) {
        let Some(_seat) = self.seats.for_socket(&mut stream).await else { return };
        let deadline = Instant::now() + STARTUP_TIME;
        let (Ok(address), Ok(server_address)) = (stream.peer_addr(), stream.local_addr()) else { return };
        let parts = match timeout_at(deadline, negotiate_tls::<()>(stream, self.access.tls())).await {
            Ok(Ok(Some(framed))) => framed.into_parts(),
            Ok(Err(error)) => return tracing::info!("could not negotiate TLS with a client: {error}"),
            Ok(Ok(None)) | Err(_) => return,
        };
        let channel = if parts.codec.client_info.is_secure { Channel::Tls } else { Channel::Plain };
        self.attend(parts.io, parts.read_buf, Peer { address, server_address, channel }, deadline).await;
    }

    async fn serve_console(self: Arc<Self>, stream: UnixStream, peer: Peer) {
        self.attend(MaybeTls::Unix(stream), BytesMut::new(), peer, Instant::now() + STARTUP_TIME).await;
    }

    /// `unread` is what has been taken from the socket already.
    async fn attend(&self, socket: MaybeTls, unread: BytesMut, peer: Peer, deadline: Instant) {
        let mut stopping = self.stopping.subscribe();
        let (input, output) = tokio::io::split(socket);
        let (mut reader, mut writer) = (Reader::new(input, unread), Writer::new(output));
        let ending = tokio::select! {
            ending = self.converse(&mut reader, &mut writer, peer, deadline) => ending,
            _ = stopping.wait_for(|stopping| *stopping) => Err(terminated()),
        };
        if let Err(error) = ending {
            if error.state != SqlState::ADMIN_SHUTDOWN {
                tracing::info!("closing the connection from {}: {}", peer.address, error.message);
            }
            writer.error("FATAL", &error, None);
        }
        // The client may be gone already, and there is nobody else to tell.
        let _ = timeout(FAREWELL_TIME, writer.close()).await;
    }

    /// Any error that comes out of here is fatal, so none during authentication can leave the client admitted.
    async fn converse(&self, reader: &mut Reader, writer: &mut Writer, peer: Peer, deadline: Instant) -> Result<()> {
        let admitted = timeout_at(deadline, startup::admit(self, reader, writer, peer)).await;
        let late = |_| Error::new(SqlState::QUERY_CANCELED, "canceling authentication due to timeout");
        let Some((session, _seat)) = admitted.map_err(late)?? else { return Ok(()) };
        let backend = Arc::clone(&session.backend);
        tokio::select! {
            biased;
            () = backend.terminate.notified() => Err(terminated()),
            ending = Connection::new(reader, writer, session).run() => ending,
        }
    }

    /// Ends every session, and waits for their clients to be told.
    pub async fn shut_down(&self) {
        self.stopping.send_replace(true);
        let _ = timeout(FAREWELL_TIME, self.stopping.closed()).await;
    }
}

fn protocol_violation(message: impl ToString) -> Error {
    Error::new(SqlState::PROTOCOL_VIOLATION, message.to_string())
}

fn connection_lost() -> Error {
    Error::new(SqlState::CONNECTION_FAILURE, "connection to client lost")
}

fn terminated() -> Error {
    Error::new(SqlState::ADMIN_SHUTDOWN, "terminating connection due to administrator command")
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Error::internal(format!("could not get random bytes: {error}")))?;
    Ok(bytes)
}
