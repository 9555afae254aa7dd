//! CSV files as tables. Each gives the rows that were meant, or an error that names the cause.

mod large;
mod layouts;
mod tables;
mod values;

use tokio_postgres::Client;

use crate::support::{Home, Server, error, rows};

/// A server, and files in its lake.
struct Site {
    client: Client,
    server: Server,
    home: Home,
}

impl Site {
    async fn new() -> Self {
        let home = Home::new();
        let server = home.serve();
        Self { client: server.client().await, server, home }
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.home.path("lake").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    async fn rows(&self, sql: &str) -> Vec<String> {
        rows(&self.client, sql).await
    }

    /// Writes a file, and gives the call that reads it.
    fn call(&self, bytes: impl AsRef<[u8]>, options: &str) -> String {
        self.write("f.csv", bytes);
        format!("read_csv('f.csv'{}{options})", if options.is_empty() { "" } else { ", " })
    }

    /// A line with the names and types of the columns, and one for each row.
    async fn table(&self, from: &str) -> String {
        let described = self.rows(&format!("DESCRIBE SELECT * FROM {from}")).await;
        let column = |row: &String| row.split('|').take(2).collect::<Vec<_>>().join(" ");
        let columns = described.iter().map(column).collect::<Vec<_>>().join(", ");
        [vec![columns], self.rows(&format!("SELECT * FROM {from}")).await].concat().join("\n")
    }

    async fn read(&self, bytes: impl AsRef<[u8]>, options: &str) -> String {
        self.table(&self.call(bytes, options)).await
    }

    /// Checks that a statement fails, with each of `parts` in the error's code, message, detail or hint.
    async fn assert_fails(&self, sql: &str, parts: &[&str]) {
        let error = error(&self.client, sql).await;
        let text = format!("{} {error}", error.code().code());
        assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} from {sql}, got {text}");
    }

    async fn assert_refuses(&self, bytes: impl AsRef<[u8]>, options: &str, parts: &[&str]) {
        self.assert_fails(&format!("SELECT * FROM {}", self.call(bytes, options)), parts).await;
    }
}
