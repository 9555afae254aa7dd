//! Damaged protocol messages and HTTP requests, before and after login.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::process::Command;

use fastrand::Rng;

use super::mutate;
use crate::support::{Home, PATIENCE, Server};

/// A tag, which is empty before the session starts, and a body.
type Message = (&'static str, &'static [u8]);

const STARTUP: Message = ("", b"\0\x03\0\x02user\0tarn\0options\0-c search_path=a,b --TimeZone=UTC+3\0_pq_.x\0y\0\0");

const LOGINS: &[&[Message]] = &[
    &[("", b"\x04\xd2\x16\x2f"), STARTUP],
    &[("", b"\x04\xd2\x16\x30"), ("", b"\x04\xd2\x16\x2e\0\0\0\x01\0\0\0\x01")],
    &[STARTUP, ("p", b"SCRAM-SHA-256\0\0\0\0\x10n,,n=,r=abcdefgh"), ("p", b"c=biws,r=abcdefgh,p=AAAA")],
];

const SESSION: &[Message] = &[
    ("P", b"s\0SELECT $1 + 1, $2 FROM generate_series(1, 3)\0\0\x02\0\0\0\x17\0\0\0\x19"),
    ("D", b"Ss\0"),
    ("B", b"p\0s\0\0\x02\0\x01\0\0\0\x02\0\0\0\x04\0\0\0\x07\0\0\0\x01x\0\x01\0\x01"),
    ("D", b"Pp\0"),
    ("E", b"p\0\0\0\0\x01"),
    ("H", b""),
    ("E", b"p\0\0\0\0\0"),
    ("C", b"Pp\0"),
    ("S", b""),
    ("F", b"\0\0\0\x01\0\0\0\0\0\0"),
    ("Q", b"CREATE TEMP TABLE t (a int); COPY t FROM STDIN\0"),
    ("d", b"1\n"),
    ("c", b""),
    ("f", b"no\0"),
    ("Q", b"SELECT 1\0"),
];

fn framed(tag: &str, body: &[u8]) -> Vec<u8> {
    [tag.as_bytes(), &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

/// Damages the order of the messages, the body of one, or its frame too.
fn damage(rng: &mut Rng, messages: &[Message]) -> Vec<u8> {
    let mut frames: Vec<_> = messages.iter().map(|(tag, body)| framed(tag, body)).collect();
    let index = rng.usize(..messages.len());
    match rng.u8(..5) {
        0 => frames = mutate::sequence(rng, &frames, |rng| vec![mutate::pick(rng, &frames).clone()]),
        1 => frames[index] = mutate::bytes(rng, &frames[index]),
        _ => frames[index] = framed(messages[index].0, &mutate::bytes(rng, messages[index].1)),
    }
    frames.concat()
}

/// Sends bytes and gives the reply. The server may hang up at any point.
fn exchange(address: SocketAddr, bytes: &[u8], awaited: &[u8]) -> Vec<u8> {
    let (mut stream, mut reply, mut buffer) = (TcpStream::connect(address).unwrap(), Vec::new(), [0; 4096]);
    _ = stream.write_all(bytes);
    // A client that has gone is not answered. But a damaged length may leave the server waiting for more.
    stream.set_read_timeout(Some(std::time::Duration::from_millis(20))).unwrap();
    while !reply.ends_with(awaited)
        && let Ok(count @ 1..) = stream.read(&mut buffer)
    {
        reply.extend_from_slice(&buffer[..count]);
    }
    _ = stream.shutdown(Shutdown::Write);
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let hangs = stream.read_to_end(&mut reply).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
    assert!(!hangs, "no end to the reply to {}", bytes.escape_ascii());
    reply
}

/// Runs `exchanges` with a server, none of which may make it panic or fail.
fn without_faults(configure: fn(&mut Command) -> &mut Command, mut exchange: impl FnMut(&Server, &mut Rng) -> Vec<u8>) {
    let (home, mut rng) = (Home::new(), mutate::rng());
    let server = Server::start(configure(home.command().stderr(File::create(home.path("log")).unwrap())));
    for _ in 0..mutate::rounds(200) {
        let sent = exchange(&server, &mut rng);
        let log = std::fs::read_to_string(home.path("log")).unwrap();
        assert!(log.is_empty(), "{log}after {}", sent.escape_ascii());
    }
    assert!(server.get("/health").contains("200 OK"));
}

#[test]
fn a_damaged_login_admits_nobody() {
    without_faults(
        |command| command.env("TARN_PASSWORD", "secret"),
        |server, rng| {
            let login = mutate::pick(rng, LOGINS);
            let sent = damage(rng, login);
            let admitted = framed("R", &[0; 4]);
            let reply = exchange(server.address, &sent, &admitted);
            assert!(!reply.windows(admitted.len()).any(|it| it == admitted), "{}", sent.escape_ascii());
            sent
        },
    );
}

#[test]
fn damaged_messages_end_at_most_their_session() {
    without_faults(
        |command| command,
        |server, rng| {
            let sent = match rng.u8(..5) {
                0 => [damage(rng, &[STARTUP]), framed("X", b"")].concat(),
                _ => [framed(STARTUP.0, STARTUP.1), damage(rng, SESSION)].concat(),
            };
            exchange(server.address, &sent, b"1C\0\0\0\x0dSELECT 1\0Z\0\0\0\x05I");
            sent
        },
    );
}

#[test]
fn damaged_http_requests_end_at_most_their_connection() {
    let post = |path: &str, token: &str, body: &[u8]| {
        let head = format!(
            "POST /api/{path} HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
            body.len()
        );
        [head.as_bytes(), body].concat()
    };
    let (login, query) = (br#"{"user": "tarn", "password": ""}"#, br#"{"sql": "SELECT '\u00e9', 1; SHOW ALL"}"#);
    let mut token = None;
    without_faults(
        |command| command,
        |server, rng| {
            let token = token.get_or_insert_with(|| {
                let mut stream = TcpStream::connect(server.http).unwrap();
                stream.write_all(&post("login", "", login)).unwrap();
                let reply = std::io::read_to_string(stream).unwrap();
                reply.split_once(r#""token":""#).expect(&reply).1.split('"').next().unwrap().to_owned()
            });
            let (path, body) = *mutate::pick(rng, &[("login", &login[..]), ("query", query), ("cancel", b"{}")]);
            let sent = match rng.u8(..5) {
                0 => mutate::bytes(rng, b"GET /metrics?a=%20 HTTP/1.1\r\nHost: [::1]:1\r\nConnection: close\r\n\r\n"),
                1 | 2 => mutate::bytes(rng, &post(path, token, body)),
                _ => post(path, token, &mutate::bytes(rng, body)),
            };
            exchange(server.http, &sent, b"}");
            sent
        },
    );
}
