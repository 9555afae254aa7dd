//! The HTTP port: `/health`, `/metrics` and the console.

mod api;
mod guard;
mod page;
mod sessions;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use pgwire::tokio::TlsAcceptor;
use pgwire::tokio::server::MaybeTls;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use self::sessions::Sessions;
use crate::database::Database;
use crate::wire::Endpoint;

/// How long a client has for its TLS handshake, and for the head of each request.
const HEAD_TIME: Duration = Duration::from_secs(10);
const HEAD_BYTES: usize = 32 << 10;
/// Room for health checks and the page's files while every session has a request under way.
const SPARE_SOCKETS: usize = 64;
/// The first byte of a TLS handshake, with which no HTTP request begins.
const TLS_HANDSHAKE: u8 = 0x16;
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

type Request = hyper::Request<Incoming>;
type Response = hyper::Response<Full<Bytes>>;

/// The other end of a connection.
#[derive(Clone, Copy)]
struct Visitor {
    address: SocketAddr,
    server_address: SocketAddr,
    secure: bool,
}

/// What the connections to the HTTP port share.
pub struct Site {
    database: Arc<Database>,
    endpoint: Arc<Endpoint>,
    tls: Option<TlsAcceptor>,
    sessions: Sessions,
    sockets: Semaphore,
}

impl Site {
    pub fn new(database: Arc<Database>, endpoint: Arc<Endpoint>) -> Self {
        let tls = endpoint.access().tls().map(|wire| {
            let mut config = wire.config().as_ref().clone();
            config.alpn_protocols = vec![b"http/1.1".to_vec()];
            TlsAcceptor::from(Arc::new(config))
        });
        let sockets = Semaphore::new(database.max_connections + SPARE_SOCKETS);
        Self { sessions: Sessions::new(Arc::clone(&database)), sockets, database, endpoint, tls }
    }

    /// Where a browser finds the console, if the port is at `address`.
    pub fn url(&self, address: SocketAddr) -> String {
        format!("{}://{address}", scheme(self.tls.is_some()))
    }

    /// Answers one client's requests until the connection ends.
    pub async fn serve(self: Arc<Self>, stream: TcpStream) {
        let Ok(_seat) = self.sockets.try_acquire() else { return };
        let (Ok(address), Ok(server_address)) = (stream.peer_addr(), stream.local_addr()) else { return };
        let Ok(Ok(stream)) = tokio::time::timeout(HEAD_TIME, self.negotiate_tls(stream)).await else { return };
        let visitor = Visitor { address, server_address, secure: matches!(stream, MaybeTls::Tls(_)) };
        let service = service_fn(|request| {
            let site = Arc::clone(&self);
            async move { Ok::<_, Infallible>(site.answer(request, visitor).await) }
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIME)
            .max_buf_size(HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        let (mut connection, lifecycle) = (pin!(connection), &self.database.lifecycle);
        let outcome = tokio::select! {
            outcome = &mut connection => outcome,
            // A statement that is allowed to finish must also have its reply sent before the server exits.
            () = lifecycle.draining(), if !lifecycle.is_draining() => {
                let _busy = lifecycle.busy();
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if let Err(error) = outcome {
            tracing::debug!("could not answer an HTTP request: {error}");
        }
    }

    /// One port takes both HTTP and HTTPS, so that a certificate changes nothing for health checks.
    async fn negotiate_tls(&self, stream: TcpStream) -> std::io::Result<MaybeTls> {
        stream.set_nodelay(true)?;
        let mut first = [0];
        stream.peek(&mut first).await?;
        match &self.tls {
            Some(tls) if first == [TLS_HANDSHAKE] => Ok(MaybeTls::Tls(Box::new(tls.accept(stream).await?))),
            _ => Ok(MaybeTls::Plain(stream)),
        }
    }

    async fn answer(&self, request: Request, visitor: Visitor) -> Response {
        let only_reads = [Method::GET, Method::HEAD].contains(request.method());
        let mut response = match request.uri().path() {
            "/health" if only_reads && self.database.lifecycle.is_draining() => {
                last(StatusCode::SERVICE_UNAVAILABLE, PLAIN_TEXT, "shutting down\n")
            }
            "/health" if only_reads => last(StatusCode::OK, PLAIN_TEXT, "ok\n"),
            "/metrics" if only_reads => {
                last(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", crate::metrics::render(&self.database))
            }
            _ if let Err(reason) = guard::check(request.headers(), visitor, self.endpoint.access().has_password()) => {
                last(StatusCode::FORBIDDEN, PLAIN_TEXT, format!("{reason}\n"))
            }
            path if path.starts_with("/api/") => match *request.method() {
                Method::POST => api::answer(self, request, visitor).await,
                _ => wrong_method("POST"),
            },
            _ if !only_reads => wrong_method("GET, HEAD"),
            path => match page::file(path) {
                Some((kind, content)) => respond(StatusCode::OK, kind, content),
                None => last(StatusCode::NOT_FOUND, PLAIN_TEXT, "Try /, /health or /metrics.\n"),
            },
        };
        guard::protect(response.headers_mut());
        response
    }
}

fn scheme(secure: bool) -> &'static str {
    if secure { "https" } else { "http" }
}

fn respond(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

/// A response after which the connection closes.
fn last(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = respond(status, kind, body);
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    response
}

fn wrong_method(allowed: &'static str) -> Response {
    let mut response = last(StatusCode::METHOD_NOT_ALLOWED, PLAIN_TEXT, "");
    response.headers_mut().insert(header::ALLOW, HeaderValue::from_static(allowed));
    response
}
