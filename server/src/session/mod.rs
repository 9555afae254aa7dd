//! What outlives a statement: the user, the settings, the transaction and the prepared statements.

mod backend;
mod definitions;
mod identity;
mod link;
mod locks;
mod modes;
mod portals;
mod savepoints;
mod setting_values;
mod settings;
mod statements;
mod transaction;
mod warehouse;
mod work;

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tarn_expr::Context;
use tarn_storage::Temporaries;
use tarn_types::{Error, Result, SqlState};

pub use self::backend::{Backend, Backends, Client};
pub use self::definitions::{Definition, Options, Rule};
use self::identity::User;
pub use self::identity::{IDENTITY_SETTINGS, Identity, Login};
pub use self::link::Link;
pub use self::portals::{Portal, Progress};
pub use self::settings::Settings;
pub use self::transaction::Status;
use self::transaction::Transaction;
pub use self::warehouse::Placer;
pub use self::work::{Shield, Work};
use crate::database::Database;
use crate::monitor::Running;
use crate::statement::Prepared;

pub struct Session {
    pub database: Arc<Database>,
    pub settings: Settings,
    pub backend: Arc<Backend>,
    /// See [`Login::alias`].
    alias: Option<Arc<str>>,
    database_name: String,
    transaction: Option<Transaction>,
    /// When the client's latest request arrived, as a `timestamptz`.
    pub request_start: i64,
    /// The request holds several statements, which share a transaction as if BEGIN had come first.
    several_statements: bool,
    /// As the last commit left them.
    temporaries: Temporaries,
    pub shield: Shield,
    /// The statement that the session is working on.
    pub running: Option<Running>,
    pub is_explaining: bool,
    /// What the client has yet to see, with its severity.
    notices: Vec<(&'static str, Error)>,
}

impl Session {
    /// `settings` are the client's start-up values, to which RESET returns.
    pub fn new(
        database: Arc<Database>,
        Login { role, alias, roles }: Login,
        database_name: String,
        client: Client,
        settings: &[(String, String)],
    ) -> Result<Self> {
        let roles = roles.aliased(alias.clone());
        let (settings, refusals) = Settings::new(&roles, User::new(&roles, role), database.max_connections, settings)?;
        database.metrics.sessions_opened.add(1);
        Ok(Self {
            backend: database.backends.register(User::new(&roles, role), &database_name, client),
            database,
            settings,
            alias,
            database_name,
            transaction: None,
            request_start: 0,
            several_statements: false,
            temporaries: Temporaries::default(),
            shield: Shield::default(),
            notices: refusals.into_iter().map(|refusal| ("WARNING", refusal)).collect(),
            running: None,
            is_explaining: false,
        })
    }

    pub fn options(&self) -> &Options {
        self.settings.options()
    }

    /// Notes that a request has arrived.
    pub fn start_request(&mut self) {
        self.request_start = now();
        self.several_statements = false;
        self.is_explaining = false;
    }

    pub fn expect_several_statements(&mut self) {
        self.several_statements = true;
    }

    /// What functions may know about the current statement.
    pub fn context(&mut self) -> Context {
        Context {
            without_simd: false,
            user: self.identity().current_user().name.clone(),
            session_user: self.identity().session_user.name.clone(),
            database: self.database_name.clone(),
            catalog: None,
            transaction_start: self.transaction().start,
            statement_start: self.request_start,
            time_zone: self.options().time_zone.clone(),
            session: None,
        }
    }

    /// The schemas in which a table without one is looked for.
    fn search_path(&self) -> Vec<String> {
        let user = &self.identity().current_user().name;
        let resolve = |schema: &String| if schema == "$user" { user.clone() } else { schema.clone() };
        self.options().search_path.iter().map(resolve).collect()
    }

    pub fn prepared_statement(&self, name: &str) -> Result<Arc<Prepared>> {
        self.backend.prepared.lock().get(name).cloned().ok_or_else(|| {
            let message = match name {
                "" => "unnamed prepared statement does not exist".to_owned(),
                _ => format!("prepared statement \"{name}\" does not exist"),
            };
            Error::new(SqlState::INVALID_SQL_STATEMENT_NAME, message)
        })
    }

    /// A statement with no name replaces the last such one.
    pub fn add_prepared(&mut self, name: String, prepared: Prepared) -> Result<()> {
        let mut all = self.backend.prepared.lock();
        if !name.is_empty() && all.contains_key(&name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(Error::new(SqlState::DUPLICATE_PREPARED_STATEMENT, message));
        }
        if !name.is_empty() {
            check_count(all.len(), 100_000, "prepared statements")?;
        }
        all.insert(name, Arc::new(prepared));
        Ok(())
    }

    /// How long the session may now wait for its client.
    pub fn idle_timeout(&self) -> Option<Duration> {
        match self.status() {
            Status::Idle => self.options().idle_timeout,
            Status::InBlock | Status::Failed => self.options().idle_in_transaction_timeout,
        }
    }

    pub fn warn(&mut self, state: SqlState, message: impl Into<String>) {
        if !self.options().hide_warnings {
            self.notices.push(("WARNING", Error::new(state, message)));
        }
    }

    /// Tells the client something, before the current statement's outcome.
    pub fn notice(&mut self, notice: Error) {
        if !self.options().hide_notices {
            self.notices.push(("NOTICE", notice));
        }
    }

    /// The notices and warnings that the client has yet to see, each with its severity.
    pub fn take_notices(&mut self) -> Vec<(&'static str, Error)> {
        std::mem::take(&mut self.notices)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.end_statement(Some(&Error::new(SqlState::CONNECTION_FAILURE, "the session ended before the statement")));
        self.database.backends.retire(&self.backend);
        self.database.metrics.sessions_closed.add(1);
    }
}

/// Refuses one more of the things that a session holds, so that a client which never frees them meets an error before
/// the server runs out of memory.
fn check_count(held: usize, most: usize, things: &str) -> Result<()> {
    if held < most {
        return Ok(());
    }
    Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, format!("a session cannot have more than {most} {things}")))
}

/// The time, as a `timestamptz`.
fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_micros() as i64)
}
