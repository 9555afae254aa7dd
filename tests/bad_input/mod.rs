//! Input that is huge, deep or damaged gets an answer or a clear error, and the server goes on.
//!
//! The random tests are short and seeded. `FUZZ_ROUNDS=100` makes them that many times longer, and `FUZZ_SEED` varies them.

mod calls;
mod connections;
mod files;
mod messages;
mod mutate;
mod sizes;
mod statements;
mod values;

use crate::support::{Home, Raw, Server};

/// A server with one session, which collects the statements that it failed to answer properly.
struct Subject {
    raw: Raw,
    server: Server,
    home: Home,
    /// What is being run, to be shown if the test gives up on it.
    latest: String,
    faults: Vec<String>,
}

impl Subject {
    fn new() -> Self {
        let home = Home::new();
        let server = Self::serve(&home);
        Self { raw: server.raw(), server, home, latest: String::new(), faults: Vec::new() }
    }

    fn serve(home: &Home) -> Server {
        Server::start(home.command().current_dir(home.path("")).args(["--memory-limit", "128MB"]))
    }

    /// Gives the replies to a statement. If it asks for the data of a COPY, it gets `data`.
    fn copy(&mut self, sql: &str, data: &[u8]) -> String {
        self.latest = format!("{sql:.2000} {:.2000}", data.escape_ascii().to_string());
        // What is left of a COPY is ignored, so this need not wait to be asked.
        let replies = self.raw.query(sql).send("d", data).send("c", &[]).until_ready();
        if replies.contains("ERROR XX000") || replies.ends_with("closed") {
            self.faults.push(format!("{}\n  {replies:.200}", self.latest));
        }
        if replies.ends_with("closed") {
            self.server = Self::serve(&self.home);
            self.raw = self.server.raw();
        }
        replies
    }

    fn run(&mut self, sql: &str) -> String {
        self.copy(sql, &[])
    }

    fn finish(mut self) {
        self.latest.clear();
        assert!(self.faults.is_empty(), "{}\n{} faults", self.faults.join("\n"), self.faults.len());
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        if std::thread::panicking() && !self.latest.is_empty() {
            eprintln!("{}\nThe last input was: {}", self.faults.join("\n"), self.latest);
        }
    }
}
