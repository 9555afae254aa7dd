//! COPY INTO, COPY to and from files, CONVERT TO DELTA and JSON files. `interop/test_loads.py` adds other programs.

mod convert;
mod copy_into;
mod export;
mod json;
mod record;

use std::fs;

use tokio_postgres::{Client, Config};

use crate::support::{Home, Server, error, rows};

/// A server on an empty lake, in which relative paths lie.
struct Site {
    server: Server,
    home: Home,
    client: Client,
}

impl Site {
    async fn new() -> Self {
        let home = Home::new();
        let server = home.serve();
        Self { client: server.client().await, server, home }
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.home.path("lake").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.home.path("lake").join(path)).unwrap()
    }

    /// The sorted names in a folder.
    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.home.path("lake").join(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The rows of a statement, with a space between them.
    async fn run(&self, sql: &str) -> String {
        rows(&self.client, sql).await.join(" ")
    }

    /// Checks that a statement fails, with an error whose code, message, detail and hint hold all the `parts`.
    async fn fails(&self, sql: &str, parts: &[&str]) {
        let error = error(&self.client, sql).await;
        let told = format!("{} {error}", error.code().code());
        assert!(parts.iter().all(|part| told.contains(part)), "{sql}: {told}");
    }

    async fn user(&self, name: &str) -> Client {
        self.run(&format!("CREATE USER {name}")).await;
        self.server.connect(Config::new().user(name)).await.unwrap()
    }
}
