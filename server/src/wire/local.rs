//! The console's end of a connection that never leaves the process.
//!
//! Since the console speaks the wire like any client, logins, limits, timeouts and the history need no second form.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use pgwire::messages::copy::CopyFail;
use pgwire::messages::simplequery::Query;
use pgwire::messages::startup::{Authentication, Password, Startup};
use pgwire::messages::{DecodeContext, Message, PgWireBackendMessage as Reply};
use tarn_types::{Error, SqlState};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::transcript::{Notice, Transcript};
use super::{Channel, Endpoint, Peer, connection_lost, protocol_violation};
use crate::failed;

const READ_SIZE: usize = 32 << 10;

#[derive(serde::Deserialize)]
pub struct Credentials {
    user: String,
    password: Option<String>,
    application_name: Option<String>,
}

/// What a cancel request presents.
#[derive(Clone, Default)]
pub struct CancelKey {
    pub pid: i32,
    pub secret: Bytes,
}

/// Dropping the client ends its session.
pub struct LocalClient {
    socket: UnixStream,
    buffer: BytesMut,
    pub key: CancelKey,
}

impl LocalClient {
    /// Opens a session for someone at `address`, who reached the server at `server_address`.
    pub async fn log_in(
        endpoint: &Arc<Endpoint>,
        (address, server_address): (SocketAddr, SocketAddr),
        Credentials { user, mut password, application_name }: Credentials,
    ) -> Result<Self, Box<Notice>> {
        let application_name = application_name.unwrap_or_default();
        for text in [Some(&user), password.as_ref(), Some(&application_name)].into_iter().flatten() {
            refuse_nul(text)?;
        }
        let (socket, far_end) = UnixStream::pair().map_err(|error| failed("open a session", error))?;
        let peer = Peer { address, server_address, channel: Channel::Console };
        tokio::spawn(Arc::clone(endpoint).serve_console(far_end, peer));

        let mut client = Self { socket, buffer: BytesMut::new(), key: CancelKey::default() };
        let mut startup = Startup::new();
        let parameters = [("user", user), ("database", "tarn".to_owned()), ("application_name", application_name)];
        startup.parameters.extend(parameters.map(|(name, value)| (name.to_owned(), value)));
        client.send(startup).await?;
        loop {
            match client.receive().await? {
                Reply::Authentication(Authentication::CleartextPassword) => {
                    let missing = || Error::new(SqlState::INVALID_PASSWORD, "a password is required");
                    client.send(Password::new(password.take().ok_or_else(missing)?)).await?;
                }
                Reply::BackendKeyData(key) => {
                    client.key = CancelKey { pid: key.pid, secret: key.secret_key.to_bytes() };
                }
                Reply::ErrorResponse(error) => return Err(Box::new(Notice::from_fields(error.fields))),
                Reply::ReadyForQuery(_) => return Ok(client),
                _ => {}
            }
        }
    }

    /// Runs the statements of one text, as a Query message does.
    pub async fn run(&mut self, sql: String) -> Transcript {
        let mut transcript = Transcript::default();
        if let Err(error) = self.exchange(sql, &mut transcript).await {
            // The server's own account of why it ended the session is the better one.
            transcript.error.get_or_insert_with(|| error.into());
        }
        transcript
    }

    async fn exchange(&mut self, sql: String, transcript: &mut Transcript) -> Result<(), Error> {
        self.send(Query::new(sql)).await?;
        while transcript.status.is_none() {
            match self.receive().await? {
                Reply::CopyInResponse(_) => {
                    self.send(CopyFail::new("the console has no data to send".to_owned())).await?;
                }
                reply => transcript.add(reply),
            }
        }
        Ok(())
    }

    /// Returns when the server has ended the idle session.
    pub async fn closed(&mut self) {
        while self.receive().await.is_ok() {}
    }

    async fn send(&mut self, message: impl Message) -> Result<(), Error> {
        let mut bytes = BytesMut::new();
        message.encode(&mut bytes).map_err(protocol_violation)?;
        self.socket.write_all(&bytes).await.map_err(|_| connection_lost())
    }

    async fn receive(&mut self) -> Result<Reply, Error> {
        loop {
            if let Some(reply) =
                Reply::decode(&mut self.buffer, &DecodeContext::default()).map_err(protocol_violation)?
            {
                return Ok(reply);
            }
            self.buffer.reserve(READ_SIZE);
            if !self.socket.read_buf(&mut self.buffer).await.is_ok_and(|bytes| bytes > 0) {
                return Err(connection_lost());
            }
        }
    }
}

/// A NUL would end a start-up parameter, and begin another.
fn refuse_nul(text: &str) -> Result<(), Error> {
    if text.contains('\0') { Err(protocol_violation("a name or a password cannot hold a NUL")) } else { Ok(()) }
}
