//! What the console's page calls. Each call is a POST of JSON, and all but the first carry a session's token.
//!
//! The token travels in a header and not a cookie, so no other site can make a browser send it.

use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::{StatusCode, header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tarn_types::{Error, SqlState};

use super::{Request, Response, Site, Visitor, respond};
use crate::wire::{LocalClient, Notice};

const LOGIN_BYTES: usize = 8 << 10;
const QUERY_BYTES: usize = 4 << 20;
const BODY_TIME: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct Query {
    sql: String,
}

type Refusal = (StatusCode, Box<Notice>);

pub async fn answer(site: &Site, request: Request, visitor: Visitor) -> Response {
    let outcome = match request.uri().path() {
        "/api/login" => log_in(site, request, visitor).await,
        _ => call_session(site, request).await,
    };
    outcome.unwrap_or_else(|(status, error)| reply(status, &json!({ "error": error })))
}

async fn log_in(site: &Site, request: Request, visitor: Visitor) -> Result<Response, Refusal> {
    let credentials = read(request, LOGIN_BYTES).await?;
    let client = LocalClient::log_in(&site.endpoint, (visitor.address, visitor.server_address), credentials).await;
    let client = client.map_err(|error| (StatusCode::FORBIDDEN, error))?;
    let pid = client.key.pid;
    let token = site.sessions.open(client).map_err(|error| refuse(StatusCode::SERVICE_UNAVAILABLE, error))?;
    Ok(reply(StatusCode::OK, &json!({ "token": token, "pid": pid })))
}

async fn call_session(site: &Site, request: Request) -> Result<Response, Refusal> {
    let ended = || refuse(StatusCode::UNAUTHORIZED, Error::new(SqlState::CONNECTION_FAILURE, "the session has ended"));
    let token = request.headers().get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    let session = token.and_then(|token| site.sessions.find(token)).ok_or_else(ended)?;
    match request.uri().path() {
        "/api/query" => {
            let Query { sql } = read(request, QUERY_BYTES).await?;
            return Ok(reply(StatusCode::OK, &session.run(sql).await.ok_or_else(ended)?));
        }
        "/api/cancel" => session.cancel(),
        "/api/logout" => session.end(),
        _ => return Err(malformed(StatusCode::NOT_FOUND, "there is no such call")),
    }
    Ok(reply(StatusCode::OK, &json!({})))
}

async fn read<T: DeserializeOwned>(request: Request, limit: usize) -> Result<T, Refusal> {
    // A form on another site cannot send this type.
    if !request.headers().get(header::CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"application/json")) {
        return Err(malformed(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the request must be application/json"));
    }
    let body = tokio::time::timeout(BODY_TIME, Limited::new(request.into_body(), limit).collect()).await;
    let body = body.map_err(|_| malformed(StatusCode::REQUEST_TIMEOUT, "the request took too long to arrive"))?;
    let too_long = |_| malformed(StatusCode::PAYLOAD_TOO_LARGE, format!("the request is longer than {limit} bytes"));
    serde_json::from_slice(&body.map_err(too_long)?.to_bytes())
        .map_err(|error| malformed(StatusCode::BAD_REQUEST, format!("invalid request: {error}")))
}

fn reply(status: StatusCode, body: &impl Serialize) -> Response {
    respond(status, "application/json", serde_json::to_vec(body).expect("every key is a string"))
}

fn refuse(status: StatusCode, error: Error) -> Refusal {
    (status, error.into())
}

fn malformed(status: StatusCode, message: impl Into<String>) -> Refusal {
    refuse(status, Error::new(SqlState::PROTOCOL_VIOLATION, message))
}
