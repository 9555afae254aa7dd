//! `/health` and `/metrics`: one request per connection.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::database::Database;

const REQUEST_BYTES: usize = 16 << 10;
const REQUEST_TIME: Duration = Duration::from_secs(10);

pub async fn serve(mut stream: TcpStream, database: Arc<Database>) {
    if let Ok(Err(error)) = tokio::time::timeout(REQUEST_TIME, answer(&mut stream, &database)).await {
        tracing::debug!("could not answer an HTTP request: {error}");
    }
}

async fn answer(stream: &mut TcpStream, database: &Database) -> io::Result<()> {
    let request = read_request(stream).await?;
    let request = request.as_ref().map(|(method, path)| (method.as_str(), path.as_str()));
    let (status, body) = match request {
        Some(("GET" | "HEAD", "/health")) => ("200 OK", "ok\n".to_owned()),
        Some(("GET" | "HEAD", "/metrics")) => ("200 OK", database.metrics.render()),
        Some(("GET" | "HEAD", _)) => ("404 Not Found", "Try /health or /metrics.\n".to_owned()),
        Some(_) => ("405 Method Not Allowed", String::new()),
        None => ("400 Bad Request", String::new()),
    };
    let mut response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}\r\n\
         Allow: GET, HEAD\r\nConnection: close\r\n\r\n",
        body.len()
    );
    if !matches!(request, Some(("HEAD", _))) {
        response.push_str(&body);
    }
    stream.write_all(response.as_bytes()).await?;
    stream.shutdown().await
}

/// The method and the path, or `None` if the request is malformed or too long.
async fn read_request(stream: &mut TcpStream) -> io::Result<Option<(String, String)>> {
    let mut received = Vec::with_capacity(REQUEST_BYTES);
    while received.len() < REQUEST_BYTES && stream.read_buf(&mut received).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&received) {
            Ok(httparse::Status::Partial) => {}
            Ok(httparse::Status::Complete(_)) => {
                let path = request.path.and_then(|target| target.split('?').next());
                return Ok(request.method.zip(path).map(|(method, path)| (method.to_owned(), path.to_owned())));
            }
            Err(_) => break,
        }
    }
    Ok(None)
}
