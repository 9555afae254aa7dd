//! Failures of an object store, played by a server on loopback that gives one answer to every request.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use parking_lot::Mutex;
use tarn_types::{Error, SqlState};

use super::*;

const SECRET: &str = "very-secret-key";

/// A status and a body, or `None` to hang up.
type Answer = Option<(&'static str, String)>;

fn serve() -> (String, Arc<Mutex<Answer>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let answer = Arc::new(Mutex::new(Answer::None));
    let current = Arc::clone(&answer);
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            if let Some((status, body)) = current.lock().clone() {
                let length = body.len();
                write!(client, "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}")
                    .unwrap();
            }
        }
    });
    (endpoint, answer)
}

pub fn open(endpoint: &str, key_id: &str) -> Result<Arc<Lake>> {
    let variables = [
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_ACCESS_KEY_ID", key_id),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
    ];
    let variables = variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    let config = LakeConfig { location: "s3://pond/lake".into(), cache: None, instance_credentials: false };
    Lake::open_with(config, &variables, RUNTIME.handle().clone()).map(Arc::new)
}

fn refusal(status: &'static str, code: &str) -> Error {
    let (endpoint, answer) = serve();
    let lake = open(&endpoint, "test").unwrap();
    let body = format!("<Error><Code>{code}</Code><Message>No {SECRET}</Message><Signature>f00d</Signature></Error>");
    *answer.lock() = Some((status, body));
    let error = find(&lake, "t").err().unwrap();
    assert!(!error.to_string().contains(SECRET) && !error.to_string().contains("f00d"), "{error}");
    error
}

#[test]
fn a_store_that_is_down_fails_lookups_until_it_is_back() {
    let (endpoint, answer) = serve();
    let lake = open(&endpoint, "test").unwrap();
    let error = find(&lake, "t").err().unwrap();
    assert!(
        error.message.starts_with("could not connect to the object store to read \"s3://pond/lake/_tarn"),
        "{error}"
    );
    *answer.lock() = Some(("200 OK", "<ListBucketResult></ListBucketResult>".into()));
    assert!(find(&lake, "t").unwrap().is_none());
}

#[test]
fn refusals_name_their_cause_and_no_secret() {
    let denied = refusal("403 Forbidden", "SignatureDoesNotMatch");
    assert_eq!(denied.state, SqlState::INSUFFICIENT_PRIVILEGE);
    assert!(denied.message.contains("SignatureDoesNotMatch"), "{denied}");
    assert_eq!(refusal("404 Not Found", "NoSuchBucket").message, "bucket \"pond\" does not exist");
}

#[test]
fn malformed_settings_are_errors() {
    let (endpoint, _) = serve();
    let error = open(endpoint.trim_start_matches("http://"), "test").err().unwrap();
    assert!(error.message.starts_with("AWS_ENDPOINT_URL is not a URL"), "{error}");
    let error = find(&open(&endpoint, "test\n").unwrap(), "t").err().unwrap();
    assert_eq!(error.state, SqlState::CONFIG_FILE_ERROR);
}
