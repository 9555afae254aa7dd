//! Commits whose replies go astray, against a bucket on loopback that holds one file.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use bytes::Bytes;
use tarn_types::SqlState;

use super::*;

const OURS: &[u8] = b"ours";

/// The status and body that a request gets. It is given the method, the body and the file.
type Bucket = fn(&str, Vec<u8>, &mut Option<Vec<u8>>) -> (u16, Vec<u8>);

fn request(client: &TcpStream) -> (String, Vec<u8>) {
    let mut reader = BufReader::new(client);
    let head: Vec<String> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    (head[0].split(' ').next().unwrap().to_owned(), body)
}

fn put(bucket: Bucket) -> Result<bool> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let lake = super::remote::open(&format!("http://{}", listener.local_addr().unwrap()), "test").unwrap();
    std::thread::spawn(move || {
        let mut file = None;
        for mut client in listener.incoming().flatten() {
            let (method, body) = request(&client);
            let (status, body) = bucket(&method, body, &mut file);
            let headers = "ETag: \"1\"\r\nLast-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\nConnection: close";
            write!(client, "HTTP/1.1 {status} X\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            client.write_all(&body).unwrap();
        }
    });
    lake.store.put_if_absent(&lake.store.root().join("commit").unwrap(), &Bytes::from(OURS))
}

fn get(file: &Option<Vec<u8>>) -> (u16, Vec<u8>) {
    file.clone().map_or((404, Vec::new()), |bytes| (200, bytes))
}

#[test]
fn a_put_that_lands_and_reports_failure_is_ours() {
    let outcome = put(|method, body, file| match method {
        "PUT" if file.is_some() => (412, Vec::new()),
        "PUT" => (500, file.replace(body).unwrap_or_default()),
        _ => get(file),
    });
    assert_eq!(outcome, Ok(true));
}

#[test]
fn a_put_that_finds_another_file_has_lost() {
    assert_eq!(put(|method, _, _| if method == "PUT" { (412, Vec::new()) } else { (200, "theirs".into()) }), Ok(false));
}

#[test]
fn a_put_that_cannot_be_read_back_has_an_unknown_outcome() {
    let unreadable: Bucket = |method, _, _| (if method == "PUT" { 412 } else { 403 }, Vec::new());
    let contended: Bucket = |method, _, file| if method == "PUT" { (409, Vec::new()) } else { get(file) };
    for bucket in [unreadable, contended] {
        assert_eq!(put(bucket).unwrap_err().state, SqlState::TRANSACTION_RESOLUTION_UNKNOWN);
    }
}

#[test]
fn a_put_that_is_denied_has_surely_failed() {
    let error = put(|method, _, file| if method == "PUT" { (403, Vec::new()) } else { get(file) }).unwrap_err();
    assert_eq!(error.state, SqlState::INSUFFICIENT_PRIVILEGE);
}
