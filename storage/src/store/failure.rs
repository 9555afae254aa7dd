//! Turns what stores and libraries report into errors that name the file and the cause, and hold no secret.

use std::error::Error as StdError;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use object_store::client::HttpError;
use tarn_types::interrupt::is_interruption;
use tarn_types::{Error, Result, SqlState};
use url::Url;

use super::local_path;

/// A location as its owner would write it.
pub(crate) fn show(url: &Url) -> String {
    local_path(url).map_or_else(|| url[..url::Position::AfterPath].to_owned(), |path| path.display().to_string())
}

pub(crate) fn local_error(path: &std::path::Path, cause: &std::io::Error) -> Error {
    Error::new(SqlState::IO_ERROR, format!("could not read \"{}\": {cause}", path.display()))
}

pub(super) fn truncated(file: &Url) -> Error {
    Error::new(SqlState::DATA_CORRUPTED, format!("file \"{}\" is truncated", show(file)))
        .detail("The file is shorter than the table's log says.")
}

pub(super) fn bad_request(url: &Url) -> Error {
    Error::new(SqlState::CONFIG_FILE_ERROR, format!("cannot make a request for \"{}\"", show(url)))
        .hint("Check the store's bucket name, region and credentials for stray characters.")
}

/// Runs a library's code, which may panic on bad input, and gives a panic's text to `on_panic`.
pub(crate) fn guard<T>(call: impl FnOnce() -> Result<T>, on_panic: impl FnOnce(&str) -> Error) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        if is_interruption(&*panic) {
            resume_unwind(panic);
        }
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        Err(on_panic(text.unwrap_or("the decoder failed")))
    })
}

pub(super) fn explain(url: &Url, error: &(dyn StdError + 'static), secrets: &[String]) -> Error {
    let chain: Vec<_> = std::iter::successors(Some(error), |&error| error.source()).collect();
    let root_cause = chain.last().map(ToString::to_string).unwrap_or_default();
    let text = format!("{error}: {root_cause}");
    let name = show(url);
    // Only the code and message of a store's reply are kept: the rest may quote the request's signature.
    let reply = element(&text, "Code").map(|code| match element(&text, "Message") {
        Some(message) => format!("{code}: {}", message.lines().next().unwrap_or_default()),
        None => code.to_owned(),
    });
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let cause = redact(reply.unwrap_or(root_cause), secrets);

    if says(&["NoSuchBucket", "ContainerNotFound"]) {
        let bucket = url.host_str().unwrap_or_default();
        Error::new(SqlState::UNDEFINED_FILE, format!("bucket \"{bucket}\" does not exist"))
    } else if matches!(error.downcast_ref(), Some(object_store::Error::NotFound { .. })) {
        Error::new(SqlState::UNDEFINED_FILE, format!("file \"{name}\" does not exist"))
    } else if says(&["401 Unauthorized", "403 Forbidden"]) {
        Error::new(SqlState::INSUFFICIENT_PRIVILEGE, format!("access to \"{name}\" was denied: {cause}"))
            .hint("Check the server's credentials for the object store, and what they may read.")
    } else if says(&["416 Range Not Satisfiable", "Wanted range starting at", "Out of range of file"]) {
        truncated(url)
    } else if cause.contains("URL scheme is not allowed") {
        Error::new(SqlState::IO_ERROR, format!("cannot read \"{name}\": the store's endpoint does not use HTTPS"))
            .hint("To allow plain HTTP, set AWS_ALLOW_HTTP, AZURE_ALLOW_HTTP or GOOGLE_ALLOW_HTTP to true.")
    } else if chain.iter().any(|error| error.is::<HttpError>()) {
        Error::new(SqlState::IO_ERROR, format!("could not connect to the object store to read \"{name}\": {cause}"))
            .hint("Check that the store is running and that its endpoint is right.")
    } else {
        Error::new(SqlState::IO_ERROR, format!("could not read \"{name}\": {cause}"))
    }
}

pub(super) fn redact(text: String, secrets: &[String]) -> String {
    secrets.iter().fold(text, |text, secret| text.replace(secret, "[redacted]"))
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0)
}
