//! What outlives a statement: the user, the settings, the transaction and the prepared statements.

mod definitions;
mod identity;
mod modes;
mod savepoints;
mod setting_values;
mod settings;
mod transaction;
mod work;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tarn_expr::Context;
use tarn_storage::Temporaries;
use tarn_types::{Error, Result, SqlState};

pub use self::definitions::Options;
use self::identity::User;
pub use self::identity::{IDENTITY_SETTINGS, Identity, Login};
pub use self::settings::Settings;
pub use self::transaction::Status;
use self::transaction::Transaction;
pub use self::work::{Shield, Work};
use crate::database::Database;
use crate::statement::{Prepared, Recorder};

pub struct Session {
    pub database: Arc<Database>,
    pub settings: Settings,
    /// By name. The unnamed statement's name is empty.
    pub prepared: HashMap<String, Arc<Prepared>>,
    /// See [`Login::alias`].
    alias: Option<Arc<str>>,
    database_name: String,
    transaction: Option<Transaction>,
    /// When the client's latest request arrived, as a `timestamptz`.
    request_start: i64,
    /// The request holds several statements, which share a transaction as if BEGIN had come first.
    several_statements: bool,
    /// As the last commit left them.
    temporaries: Temporaries,
    pub shield: Shield,
    /// Present while a statement is being explained.
    pub recorder: Option<Recorder>,
    /// What the client has yet to see, with its severity.
    notices: Vec<(&'static str, Error)>,
}

impl Session {
    /// `settings` are the client's start-up values, to which RESET returns.
    pub fn new(
        database: Arc<Database>,
        Login { role, alias, roles }: Login,
        database_name: String,
        settings: &[(String, String)],
    ) -> Result<Self> {
        let roles = roles.aliased(alias.clone());
        let (settings, refusals) = Settings::new(&roles, User::new(&roles, role), settings)?;
        database.metrics.sessions_opened.add(1);
        Ok(Self {
            database,
            settings,
            prepared: HashMap::new(),
            alias,
            database_name,
            transaction: None,
            request_start: 0,
            several_statements: false,
            temporaries: Temporaries::default(),
            shield: Shield::default(),
            notices: refusals.into_iter().map(|refusal| ("WARNING", refusal)).collect(),
            recorder: None,
        })
    }

    pub fn options(&self) -> &Options {
        self.settings.options()
    }

    /// Notes that a request has arrived.
    pub fn start_request(&mut self) {
        self.request_start = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_micros() as i64);
        self.several_statements = false;
        self.recorder = None;
    }

    pub fn expect_several_statements(&mut self) {
        self.several_statements = true;
    }

    /// What functions may know about the current statement.
    pub fn context(&mut self) -> Context {
        Context {
            user: self.identity().current_user().name.clone(),
            session_user: self.identity().session_user.name.clone(),
            database: self.database_name.clone(),
            catalog: None,
            transaction_start: self.transaction().start,
            statement_start: self.request_start,
            time_zone: self.options().time_zone.clone(),
        }
    }

    /// The schemas in which a table without one is looked for.
    fn search_path(&self) -> Vec<String> {
        let user = &self.identity().current_user().name;
        let resolve = |schema: &String| if schema == "$user" { user.clone() } else { schema.clone() };
        self.options().search_path.iter().map(resolve).collect()
    }

    pub fn prepared_statement(&self, name: &str) -> Result<Arc<Prepared>> {
        self.prepared.get(name).cloned().ok_or_else(|| {
            let message = match name {
                "" => "unnamed prepared statement does not exist".to_owned(),
                _ => format!("prepared statement \"{name}\" does not exist"),
            };
            Error::new(SqlState::INVALID_SQL_STATEMENT_NAME, message)
        })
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
        self.database.metrics.sessions_closed.add(1);
    }
}
