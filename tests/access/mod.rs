//! What a limited role can reach through a real login. The `.slt` files cover the rules that PostgreSQL shares.

mod files;
mod login;
mod sessions;
mod statements;

use tokio_postgres::{Client, Config};

use crate::support::{Home, Server, error, rows};

/// A lake with the tables `numbers` and `secret`, and a role `bi` that may read the first.
struct Site {
    server: Server,
    home: Home,
    admin: Client,
    bi: Client,
}

impl Site {
    async fn new() -> Self {
        let home = Home::with_numbers(5);
        home.add_numbers("secret", 100..103);
        let server = home.serve();
        let admin = server.client().await;
        rows(&admin, "CREATE USER bi; GRANT SELECT ON numbers TO bi").await;
        let bi = server.connect(Config::new().user("bi")).await.unwrap();
        Self { server, home, admin, bi }
    }

    async fn assert_hides_statistics(&self, table: &str) {
        let shown = format!("SELECT attname FROM pg_stats WHERE tablename = '{table}'");
        rows(&self.admin, &format!("ANALYZE {table}")).await;
        self.server.wait_until_idle();
        assert!(!rows(&self.admin, &shown).await.is_empty() && rows(&self.bi, &shown).await.is_empty());
    }

    /// Checks that `bi` is refused each statement for want of a privilege.
    async fn assert_denied(&self, statements: &[impl AsRef<str>]) {
        for sql in statements.iter().map(AsRef::as_ref) {
            let error = error(&self.bi, sql).await;
            assert_eq!(error.code().code(), "42501", "{sql}: {error}");
        }
    }
}
