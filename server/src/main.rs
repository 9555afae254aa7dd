//! The `tarn` binary: the command line, the PostgreSQL wire, sessions, statements and the console.
//!
//! Invariants:
//! - Only `wire` knows protocol messages. `session` holds what outlives a statement, and `statement` runs one.
//! - tokio's workers do network I/O and encode rows. Whatever may block, parsing and planning included, runs on its
//!   blocking threads, and queries run on the engine's own.
//! - A statement that fails, even by a panic, leaves its session and the process running.

mod admission;
mod allocator;
mod cli;
mod copy;
mod cpu;
mod database;
mod demo;
mod http;
mod lifecycle;
mod logging;
mod machine;
mod metrics;
mod monitor;
mod serve;
mod session;
mod statement;
mod system;
mod verifier;
mod wire;

use std::process::ExitCode;

use tarn_types::{Error, SqlState};

use crate::cli::Command;

fn main() -> ExitCode {
    let command = match cli::parse() {
        Ok(command) => command,
        Err(message) => return exit_with(&message, 2),
    };
    let (Command::Serve { server, .. } | Command::Demo { server, .. }) = &command;
    logging::start(server.log_format);
    // A write beyond the limit on file sizes should fail, as on a full disk, and not end the process.
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    cpu::warn_if_baseline();
    let outcome = match command {
        Command::Serve { lake, server } => serve::run(&lake, server, |_| String::new()),
        Command::Demo { scale, server } => demo::run(scale, server),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => exit_with(&one_line(&error), 1),
    }
}

/// The error for a step of start-up that the system refused.
fn failed(action: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(SqlState::IO_ERROR, format!("could not {action}: {cause}"))
}

fn one_line(error: &Error) -> String {
    let sentences: Vec<&str> = [&error.detail, &error.hint].into_iter().flatten().map(String::as_str).collect();
    if sentences.is_empty() { error.message.clone() } else { format!("{}. {}", error.message, sentences.join(" ")) }
}

fn exit_with(message: &str, code: u8) -> ExitCode {
    eprintln!("tarn: {}", message.split_whitespace().collect::<Vec<_>>().join(" "));
    ExitCode::from(code)
}
