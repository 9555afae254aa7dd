//! The `tarn` binary: the command line, the PostgreSQL wire, sessions, statements and the console.
//!
//! Invariants:
//! - Only `wire` knows protocol messages. `session` holds what outlives a statement, and `statement` runs one.
//! - tokio's workers do network I/O and encode rows. Whatever may block, parsing and planning included, runs on its
//!   blocking threads, and queries run on the engine's own.
//! - A statement that fails, even by a panic, leaves its session and the process running.

mod admission;
mod cli;
mod copy;
mod cpu;
mod database;
mod demo;
mod http;
mod lifecycle;
mod machine;
mod metrics;
mod serve;
mod session;
mod statement;
mod system;
mod verifier;
mod wire;

use std::io::IsTerminal;
use std::process::ExitCode;

use tarn_types::{Error, SqlState};
use tracing_subscriber::EnvFilter;

use crate::cli::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let command = match cli::parse() {
        Ok(command) => command,
        Err(message) => return exit_with(&message, 2),
    };
    start_logging();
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

fn start_logging() {
    let filter = EnvFilter::try_from_env("TARN_LOG").unwrap_or_else(|_| EnvFilter::new("tarn=info"));
    let colour = std::io::stderr().is_terminal();
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_ansi(colour);
    // The report of a failed write would go to the same full disk, and panic.
    logger.log_internal_errors(false).init();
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
