//! From the start-up packet to an open session.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use pgwire::messages::PgWireFrontendMessage;
use pgwire::messages::startup::{Authentication, BackendKeyData, NegotiateProtocolVersion, SecretKey, Startup};
use tarn_types::{Error, Result, SqlState};

use super::reader::Reader;
use super::seats::Seat;
use super::transcript::ROW_LIMIT;
use super::writer::Writer;
use super::{Channel, Endpoint, Peer, protocol_violation, random};
use crate::session::{Client, Session};

const NEWEST_MINOR_VERSION: u16 = 2;

/// Opens a session for a client that authenticates. A connection that only carries a cancel request gets none.
pub async fn admit(
    endpoint: &Endpoint,
    reader: &mut Reader,
    writer: &mut Writer,
    Peer { address, server_address, channel }: Peer,
) -> Result<Option<(Session, Seat)>> {
    let Some(frame) = reader.next().await? else { return Ok(None) };
    let mut startup = match frame.message {
        Ok(PgWireFrontendMessage::Startup(startup)) => startup,
        Ok(PgWireFrontendMessage::CancelRequest(request)) => {
            endpoint.database.backends.cancel(request.pid, &request.secret_key.to_bytes());
            return Ok(None);
        }
        _ => return Err(protocol_violation("invalid startup packet").detail("Tarn speaks protocols 3.0 and 3.2.")),
    };
    if endpoint.database.lifecycle.is_draining() {
        return Err(Error::new(SqlState::CANNOT_CONNECT_NOW, "the database system is shutting down"));
    }
    let minor_version = negotiate_version(&mut startup, writer);

    let mut take = |name: &str| startup.parameters.remove(name).filter(|value| !value.is_empty());
    let user = take("user").ok_or_else(|| {
        Error::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, "no user name specified in startup packet")
    })?;
    let database_name = take("database").unwrap_or_else(|| user.clone());
    let login = endpoint.access.admit(&endpoint.database, &user, channel, reader, writer).await?;
    let seat = endpoint.seats.for_session()?;
    writer.send(Authentication::Ok);
    reader.trust();

    let secret = random::<32>()?;
    let secret = &secret[..if minor_version < 2 { 4 } else { secret.len() }];
    // One row more than the console shows tells it that there are more.
    let row_limit = if channel == Channel::Console { ROW_LIMIT as i64 + 1 } else { i64::MAX };
    let (database, client) =
        (Arc::clone(&endpoint.database), Client { address, server_address, secret: secret.to_vec(), row_limit });
    let session = Session::new(database, login, database_name, client, &settings(startup.parameters)?)?;
    writer.send(BackendKeyData::new(session.backend.id, SecretKey::Bytes(Bytes::copy_from_slice(secret))));
    Ok(Some((session, seat)))
}

/// Turns down a newer protocol and any protocol extensions, and returns the minor version to use.
fn negotiate_version(startup: &mut Startup, writer: &mut Writer) -> u16 {
    let extensions = startup.parameters.extract_if(.., |name, _| name.starts_with("_pq_."));
    let extensions: Vec<String> = extensions.map(|(name, _)| name).collect();
    let minor = startup.protocol_number_minor.min(NEWEST_MINOR_VERSION);
    if minor < startup.protocol_number_minor || !extensions.is_empty() {
        writer.send(NegotiateProtocolVersion::new(3 << 16 | i32::from(minor), extensions));
    }
    minor
}

/// The settings that the client asks for: those in `options`, then the other parameters, which win.
fn settings(mut parameters: BTreeMap<String, String>) -> Result<Vec<(String, String)>> {
    if parameters.remove("replication").is_some_and(|mode| !["false", "off", "no", "0"].contains(&mode.as_str())) {
        return Err(Error::unsupported("replication"));
    }
    let mut settings = parse_options(&parameters.remove("options").unwrap_or_default())?;
    settings.extend(parameters);
    Ok(settings)
}

/// Reads `-c name=value` and `--name=value`.
fn parse_options(options: &str) -> Result<Vec<(String, String)>> {
    let mut settings = Vec::new();
    let mut words = split_words(options).into_iter();
    while let Some(word) = words.next() {
        let assignment = match word.as_str() {
            "-c" => words.next(),
            _ => word.strip_prefix("--").or_else(|| word.strip_prefix("-c")).map(str::to_owned),
        };
        let Some((name, value)) = assignment.as_deref().and_then(|assignment| assignment.split_once('=')) else {
            let message = format!("invalid command-line argument for server process: {word}");
            return Err(Error::new(SqlState::SYNTAX_ERROR, message).hint("Write options as \"-c name=value\"."));
        };
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}

/// Splits at white space, unless a backslash protects it.
fn split_words(text: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            _ if character.is_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}
