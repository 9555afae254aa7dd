//! A client that writes protocol messages by hand, for what no driver would send or show.

use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use bytes::{Buf, BufMut};

use super::PATIENCE;

pub struct Raw {
    stream: BufReader<TcpStream>,
    /// The body of BackendKeyData.
    pub key: Vec<u8>,
}

impl Raw {
    pub fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream: BufReader::new(stream), key: Vec::new() }
    }

    pub fn write(&mut self, bytes: &[u8]) -> &mut Self {
        self.stream.get_mut().write_all(bytes).unwrap();
        self
    }

    /// Sends a message, which before the session starts has no tag.
    pub fn send(&mut self, tag: &str, body: &[u8]) -> &mut Self {
        self.write(&[tag.as_bytes(), &(body.len() as u32 + 4).to_be_bytes(), body].concat())
    }

    pub fn startup(&mut self, minor_version: u8, parameters: &[(&str, &str)]) -> &mut Self {
        let pairs: String = parameters.iter().map(|(name, value)| format!("{name}\0{value}\0")).collect();
        self.send("", &[&[0, 3, 0, minor_version], pairs.as_bytes(), &[0]].concat())
    }

    /// Sends a cancel request with `key` to this client's server, and waits until it has been acted on.
    pub fn cancel(&self, key: &[u8]) {
        let mut side = Self::connect(self.stream.get_ref().peer_addr().unwrap());
        side.send("", &[&80_877_102u32.to_be_bytes(), key].concat());
        assert_eq!(side.next(), None);
    }

    pub fn query(&mut self, sql: &str) -> &mut Self {
        self.send("Q", format!("{sql}\0").as_bytes())
    }

    pub fn parse(&mut self, name: &str, sql: &str) -> &mut Self {
        self.send("P", format!("{name}\0{sql}\0\0\0").as_bytes())
    }

    /// Binds with text parameters and results.
    pub fn bind(&mut self, portal: &str, statement: &str, parameters: &[&str]) -> &mut Self {
        let mut body = format!("{portal}\0{statement}\0\0\0").into_bytes();
        body.put_u16(parameters.len() as u16);
        for parameter in parameters {
            body.put_u32(parameter.len() as u32);
            body.put_slice(parameter.as_bytes());
        }
        body.put_u16(0);
        self.send("B", &body)
    }

    pub fn execute(&mut self, portal: &str, max_rows: i32) -> &mut Self {
        self.send("E", &[portal.as_bytes(), &[0], &max_rows.to_be_bytes()].concat())
    }

    /// Parses, binds and executes the unnamed statement.
    pub fn run(&mut self, sql: &str) -> &mut Self {
        self.parse("", sql).bind("", "", &[]).execute("", 0)
    }

    /// Sends Sync, and returns the replies up to its own.
    pub fn sync(&mut self) -> String {
        self.send("S", &[]).until_ready()
    }

    /// The messages up to ReadyForQuery or the end of the connection, with commas between them.
    pub fn until_ready(&mut self) -> String {
        let mut messages = Vec::new();
        while let Some(message) = self.next() {
            messages.push(message);
            if messages.last().is_some_and(|message| message.starts_with("ready")) {
                return messages.join(", ");
            }
        }
        messages.push("closed".to_owned());
        messages.join(", ")
    }

    /// A short description of the next message, or `None` once the server has closed the connection.
    pub fn next(&mut self) -> Option<String> {
        let mut header = [0; 5];
        match self.stream.read_exact(&mut header) {
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => panic!("the server did not answer"),
            result => result.ok()?,
        }
        let mut body = vec![0; (&header[1..]).get_u32() as usize - 4];
        self.stream.read_exact(&mut body).unwrap();
        if header[0] == b'K' {
            self.key.clone_from(&body);
        }
        Some(describe(header[0], &body))
    }
}

fn describe(tag: u8, mut body: &[u8]) -> String {
    let body = &mut body;
    match tag {
        b'1' => "parsed".to_owned(),
        b'2' => "bound".to_owned(),
        b'3' => "released".to_owned(),
        b'n' => "no data".to_owned(),
        b's' => "suspended".to_owned(),
        b'G' => "copy in".to_owned(),
        b'H' => "copy out".to_owned(),
        b'd' => format!("data({})", String::from_utf8_lossy(body)),
        b'c' => "done".to_owned(),
        b'I' => "empty".to_owned(),
        b'K' => format!("key of {}", body.len() - 4),
        b'R' => match body.get_u32() {
            11 => format!("authentication 11 {}", String::from_utf8_lossy(body)),
            step => format!("authentication {step}"),
        },
        b'v' => format!("version 3.{} without {}", body.get_u32() & 0xffff, body.get_u32()),
        b'Z' => format!("ready {}", char::from(body[0])),
        b'C' => string(body),
        b'S' => format!("{}={}", string(body), string(body)),
        b'E' | b'N' => report(body),
        b't' => format!("parameters({})", list(body, |body| body.get_u32().to_string())),
        b'T' => format!("columns({})", list(body, column)),
        b'D' => format!("row({})", list(body, value)),
        _ => panic!("unexpected message type {tag}"),
    }
}

fn string(body: &mut &[u8]) -> String {
    let end = body.iter().position(|&byte| byte == 0).unwrap();
    String::from_utf8(body.copy_to_bytes(end + 1)[..end].to_vec()).unwrap()
}

fn list(body: &mut &[u8], item: impl Fn(&mut &[u8]) -> String) -> String {
    (0..body.get_u16()).map(|_| item(body)).collect::<Vec<_>>().join(" ")
}

/// The name and the type's OID.
fn column(body: &mut &[u8]) -> String {
    let name = string(body);
    format!("{name}:{}", (&body.copy_to_bytes(18)[6..]).get_u32())
}

fn value(body: &mut &[u8]) -> String {
    match usize::try_from(body.get_i32()) {
        Ok(length) => String::from_utf8_lossy(&body.copy_to_bytes(length)).into_owned(),
        Err(_) => "NULL".to_owned(),
    }
}

/// The severity and the SQLSTATE.
fn report(body: &mut &[u8]) -> String {
    let fields = std::iter::repeat_with(|| string(body)).take_while(|field| !field.is_empty());
    let kept = fields.filter_map(|field| field.strip_prefix(['S', 'C']).map(str::to_owned));
    kept.collect::<Vec<_>>().join(" ")
}
