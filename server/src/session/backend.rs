//! The part of each session that other threads see: other sessions, cancel requests, and the functions that its own
//! statements call.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::{Condvar, Mutex};
use tarn_expr::LockKey;
use tarn_types::Error;
use tokio::sync::{Notify, watch};

use super::identity::{Identity, User};
use super::locks::{Hold, Locks};
use super::portals::Portals;
use super::{Session, Status, now};
use crate::admission::Ticket;
use crate::statement::Prepared;
use crate::verifier::is_same_secret;

/// Who is at the other end of a connection.
pub struct Client {
    pub address: SocketAddr,
    /// The address at which it reached the server.
    pub server_address: SocketAddr,
    /// What a cancel request must present.
    pub secret: Vec<u8>,
    /// A statement of a Query message is stopped once it has given this many rows.
    pub row_limit: i64,
}

/// All open sessions.
pub struct Backends {
    /// When the server started, as a `timestamptz`.
    pub start: i64,
    pub(super) state: Mutex<State>,
    /// Signalled when a lock is released, a statement is stopped or a session ends.
    pub(super) changed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    pub by_id: BTreeMap<i32, Arc<Backend>>,
    last_id: i32,
    pub last_transaction_id: i64,
    pub locks: Locks,
}

pub struct Backend {
    /// What PostgreSQL calls the process id.
    pub id: i32,
    /// Who logged in.
    pub user: User,
    pub database_name: String,
    pub client: Client,
    /// As a `timestamptz`.
    pub start: i64,
    pub activity: Mutex<Activity>,
    /// By name. The unnamed statement's name is empty.
    pub prepared: Mutex<HashMap<String, Arc<Prepared>>>,
    pub portals: Portals,
    pub ticket: Arc<Ticket>,
    pub cancel: watch::Sender<()>,
    pub terminate: Notify,
    /// How often the session has stopped its statements.
    pub(super) stops: AtomicU64,
    /// Whether the transaction may hold an advisory lock. Most never need to look.
    pub(super) has_transactional_locks: AtomicBool,
    pub(super) effects: Mutex<Vec<Effect>>,
}

/// What a session is doing. Times are `timestamptz`.
#[derive(Clone, Default)]
pub struct Activity {
    pub application_name: String,
    /// `None` while a request is being handled.
    pub idle: Option<Status>,
    pub state_change: i64,
    /// The latest text that the client sent, and when.
    pub query: Option<(Arc<str>, i64)>,
    pub transaction_start: Option<i64>,
    pub transaction_id: Option<i64>,
    /// PostgreSQL's type and name for what a function is waiting for.
    pub wait: Option<(&'static str, &'static str)>,
}

/// What a function has asked for, and only the session itself can do.
pub(super) enum Effect {
    Set { name: String, value: Option<String>, local: bool },
    Assume { identity: Identity, local: bool },
    Warn(Error),
}

impl Backend {
    /// The text that the session is working on.
    pub fn query(&self) -> Arc<str> {
        self.activity.lock().query.as_ref().map(|(sql, _)| Arc::clone(sql)).unwrap_or_default()
    }
}

impl Backends {
    pub fn new() -> Self {
        // No server hands out an id each microsecond, so ids go on rising after a restart.
        let (start, changed) = (now(), Condvar::new());
        Self { start, state: Mutex::new(State { last_transaction_id: start, ..State::default() }), changed }
    }

    pub(super) fn register(&self, user: User, database_name: &str, client: Client) -> Arc<Backend> {
        let mut state = self.state.lock();
        state.last_id = state.last_id % i32::MAX + 1;
        while state.by_id.contains_key(&state.last_id) {
            state.last_id = state.last_id % i32::MAX + 1;
        }
        let backend = Arc::new(Backend {
            id: state.last_id,
            user,
            database_name: database_name.to_owned(),
            client,
            start: now(),
            activity: Mutex::default(),
            prepared: Mutex::default(),
            portals: Portals::default(),
            ticket: Arc::default(),
            cancel: watch::Sender::new(()),
            terminate: Notify::new(),
            stops: AtomicU64::new(0),
            has_transactional_locks: AtomicBool::new(false),
            effects: Mutex::default(),
        });
        state.by_id.insert(backend.id, Arc::clone(&backend));
        backend
    }

    pub(super) fn retire(&self, backend: &Backend) {
        // A portal's query refers to the backend, which would keep both alive.
        backend.portals.close_all();
        self.stop(backend);
        self.change_locks(|locks| locks.release(backend.id, |_| true));
        self.state.lock().by_id.remove(&backend.id);
        self.changed.notify_all();
    }

    /// Fails the functions that wait on behalf of the session's statements so far, and forgets their effects.
    pub(super) fn stop(&self, backend: &Backend) {
        let _state = self.state.lock();
        backend.stops.fetch_add(1, Ordering::Relaxed);
        backend.effects.lock().clear();
        self.changed.notify_all();
    }

    pub(super) fn change_locks<T>(&self, change: impl FnOnce(&mut Locks) -> T) -> T {
        let outcome = change(&mut self.state.lock().locks);
        self.changed.notify_all();
        outcome
    }

    /// In the order of their ids.
    pub fn all(&self) -> Vec<Arc<Backend>> {
        self.state.lock().by_id.values().cloned().collect()
    }

    /// Each advisory lock that is held, or else awaited.
    pub fn locks(&self) -> Vec<(LockKey, Hold, bool)> {
        self.state.lock().locks.list()
    }

    /// Acts on a cancel request, if a session has this id and secret.
    pub fn cancel(&self, id: i32, secret: &[u8]) {
        let Some(backend) = self.state.lock().by_id.get(&id).cloned() else { return };
        if is_same_secret(secret, &backend.client.secret) {
            backend.cancel.send_replace(());
        }
    }
}

impl Session {
    /// Shows the session as working on this text.
    pub fn report_query(&self, sql: &Arc<str>) {
        let start = self.transaction.as_ref().map_or(self.request_start, |transaction| transaction.start);
        let mut activity = self.backend.activity.lock();
        (activity.idle, activity.state_change) = (None, self.request_start);
        (activity.query, activity.transaction_start) = (Some((Arc::clone(sql), self.request_start)), Some(start));
    }

    /// Shows the session as waiting for its client.
    pub fn report_idle(&self) {
        /// An idle session keeps no more of its last text, which may be a huge INSERT.
        const KEPT_BYTES: usize = 4096;
        let mut activity = self.backend.activity.lock();
        if let Some((sql, _)) = activity.query.as_mut().filter(|(sql, _)| sql.len() > KEPT_BYTES) {
            *sql = sql[..sql.floor_char_boundary(KEPT_BYTES)].into();
        }
        (activity.idle, activity.state_change) = (Some(self.status()), now());
        activity.transaction_start = self.transaction.as_ref().map(|transaction| transaction.start);
        drop(activity);
        self.report_name();
    }

    pub(super) fn report_name(&self) {
        self.backend.activity.lock().application_name.clone_from(&self.options().application_name);
    }
}
