//! What functions can do to the session that calls them, from whichever thread runs them.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tarn_expr::{Connection, LockKey, LockMode};
use tarn_storage::{Roles, SIGNAL_BACKEND};
use tarn_types::{Error, Result, SqlState};

use super::backend::{Backend, Effect, State};
use super::locks::Hold;
use super::{IDENTITY_SETTINGS, Session, Settings};
use crate::database::Database;

/// One statement's link to its session.
pub struct Link {
    pub database: Arc<Database>,
    pub backend: Arc<Backend>,
    /// The session's when the statement began, with the changes that its functions have made.
    pub settings: Mutex<Settings>,
    alias: Option<Arc<str>>,
    /// The backend's count when the statement began.
    stops: u64,
    /// How many savepoints there were.
    level: usize,
}

impl Session {
    pub fn link(&self) -> Link {
        Link {
            database: Arc::clone(&self.database),
            backend: Arc::clone(&self.backend),
            settings: Mutex::new(self.settings.clone()),
            alias: self.alias.clone(),
            stops: self.backend.stops.load(Relaxed),
            level: self.level(),
        }
    }

    /// Does what the functions of its statements have asked for.
    pub fn apply_effects(&mut self) -> Result<()> {
        let effects = std::mem::take(&mut *self.backend.effects.lock());
        for effect in effects {
            match effect {
                Effect::Set { name, value, local } => self.assign(&name, value.as_deref(), local)?,
                Effect::Assume { identity, local } => self.settings.set_identity(&identity, local),
                Effect::Warn(warning) => self.warn(warning.state, &warning.message),
            }
        }
        Ok(())
    }

    /// Releases the advisory locks that the transaction took at this level or deeper, or hands them to the level before.
    pub(super) fn leave_locks(&self, level: usize, keep: bool) {
        if !self.backend.has_transactional_locks.load(Relaxed) {
            return;
        }
        self.backend.has_transactional_locks.store(level > 0, Relaxed);
        let ends = |held: &mut Option<usize>| {
            let is_left = held.is_some_and(|held| held >= level);
            if is_left && keep {
                *held = Some(level - 1);
            }
            is_left && !keep
        };
        self.database.backends.change_locks(|locks| locks.release(self.backend.id, ends));
    }

    /// Releases the advisory locks that outlast transactions.
    pub fn unlock_all(&self) {
        tarn_expr::Session::unlock_all(&self.link());
    }
}

impl Link {
    /// Holding the lock on the state keeps the answer true.
    fn check_running(&self, _: &State) -> Result<()> {
        if self.backend.stops.load(Relaxed) == self.stops {
            return Ok(());
        }
        Err(Error::new(SqlState::QUERY_CANCELED, "canceling statement because its transaction has had an error"))
    }

    fn ask(&self, effect: Effect) {
        let state = self.database.backends.state.lock();
        if self.check_running(&state).is_ok() {
            self.backend.effects.lock().push(effect);
        }
    }

    fn warn(&self, message: String) {
        self.ask(Effect::Warn(Error::new(SqlState::WARNING, message)));
    }

    /// Waits until `is_over`, and tells whether that came within the `limit`.
    fn wait(
        &self,
        event: (&'static str, &'static str),
        limit: Option<Duration>,
        mut is_over: impl FnMut(&mut State) -> Result<bool>,
    ) -> Result<bool> {
        let (backends, deadline) = (&self.database.backends, limit.and_then(|limit| Instant::now().checked_add(limit)));
        self.backend.activity.lock().wait = Some(event);
        let outcome = tarn_exec::stand_aside(|| {
            let mut state = backends.state.lock();
            loop {
                self.check_running(&state)?;
                if is_over(&mut state)? {
                    return Ok(true);
                }
                match deadline {
                    Some(deadline) if Instant::now() >= deadline => return Ok(false),
                    Some(deadline) => _ = backends.changed.wait_until(&mut state, deadline),
                    None => backends.changed.wait(&mut state),
                }
            }
        });
        self.backend.activity.lock().wait = None;
        outcome
    }

    /// The session with this id, if this one may stop it.
    fn target(&self, id: i32, action: &str) -> Result<Option<Arc<Backend>>> {
        let Some(backend) = self.database.backends.state.lock().by_id.get(&id).cloned() else {
            self.warn(format!("PID {id} is not a PostgreSQL backend process"));
            return Ok(None);
        };
        let (roles, own, other) =
            (self.roles()?, self.settings.lock().options().identity.current_user().oid, backend.user.oid);
        let needed = match roles.is_superuser(other) {
            true if roles.is_superuser(own) => return Ok(Some(backend)),
            true => "the SUPERUSER attribute",
            false if [other, SIGNAL_BACKEND].iter().any(|&role| roles.has_privileges_of(own, role)) => {
                return Ok(Some(backend));
            }
            false => "the privileges of that session's role or of \"pg_signal_backend\"",
        };
        let error = Error::new(SqlState::INSUFFICIENT_PRIVILEGE, format!("permission denied to {action}"));
        Err(error.detail(format!("Only roles with {needed} may.")))
    }

    fn roles(&self) -> Result<Roles> {
        Ok(tarn_exec::stand_aside(|| self.database.lake.roles())?.aliased(self.alias.clone()))
    }

    fn set_identity(&self, setting: &str, value: Option<&str>, local: bool) -> Result<()> {
        let (roles, mut settings) = (self.roles()?, self.settings.lock());
        let (current, initial) = (&settings.options().identity, settings.initial_identity());
        let identity = match value {
            Some(value) => current.with(&roles, initial.session_user.oid, setting, value)?,
            None => current.reset(initial, setting),
        };
        settings.set_identity(&identity, local);
        self.ask(Effect::Assume { identity, local });
        Ok(())
    }

    fn take_lock(&self, state: &mut State, key: LockKey, hold: Hold) -> Result<bool> {
        self.check_running(state)?;
        self.backend.has_transactional_locks.fetch_or(hold.level.is_some(), Relaxed);
        Ok(state.locks.try_take(key, hold))
    }
}

impl tarn_expr::Session for Link {
    fn connection(&self) -> Connection {
        let Backend { id, client, .. } = &*self.backend;
        let server_start = self.database.backends.start;
        Connection { id: *id, client: client.address, server: client.server_address, server_start }
    }

    fn query(&self) -> Arc<str> {
        self.backend.query()
    }

    fn setting(&self, name: &str) -> Result<String> {
        Ok(self.settings.lock().get(name)?.1.to_owned())
    }

    fn set(&self, name: &str, value: Option<&str>, local: bool) -> Result<String> {
        let name = name.to_ascii_lowercase();
        if IDENTITY_SETTINGS.contains(&name.as_str()) {
            self.set_identity(&name, value, local)?;
        } else {
            self.settings.lock().set(&name, value, local)?;
            self.ask(Effect::Set { name: name.clone(), value: value.map(str::to_owned), local });
        }
        self.setting(&name)
    }

    fn transaction_id(&self, assign: bool) -> Option<i64> {
        let mut state = self.database.backends.state.lock();
        let id = &mut self.backend.activity.lock().transaction_id;
        if assign && id.is_none() {
            state.last_transaction_id += 1;
            *id = Some(state.last_transaction_id);
        }
        *id
    }

    fn sleep(&self, time: Duration) -> Result<()> {
        if time.is_zero() { Ok(()) } else { self.wait(("Timeout", "PgSleep"), Some(time), |_| Ok(false)).map(drop) }
    }

    fn cancel(&self, id: i32) -> Result<bool> {
        Ok(self.target(id, "cancel query")?.map(|backend| backend.cancel.send_replace(())).is_some())
    }

    fn terminate(&self, id: i32, patience: Duration) -> Result<bool> {
        let Some(backend) = self.target(id, "terminate process")? else { return Ok(false) };
        backend.terminate.notify_one();
        let is_gone = |state: &mut State| Ok(!state.by_id.contains_key(&id));
        let ended = patience.is_zero() || self.wait(("IPC", "BackendTermination"), Some(patience), is_gone)?;
        if !ended {
            self.warn(format!("backend with PID {id} did not terminate within {} milliseconds", patience.as_millis()));
        }
        Ok(ended)
    }

    fn lock(&self, key: LockKey, mode: LockMode, wait: bool) -> Result<bool> {
        let (state, session) = (&self.database.backends.state, self.backend.id);
        let hold = Hold { session, shared: mode.shared, level: mode.transactional.then_some(self.level) };
        let is_taken = self.take_lock(&mut state.lock(), key, hold)?;
        if is_taken || !wait {
            return Ok(is_taken);
        }
        let limit = self.settings.lock().options().lock_timeout;
        // The holder may be queued behind this very query.
        let _away = self.backend.ticket.away();
        let is_taken = self.wait(("Lock", "advisory"), limit, |state| {
            state.locks.awaited.remove(&session);
            if self.take_lock(state, key, hold)? {
                return Ok(true);
            }
            if state.locks.would_deadlock(key, hold) {
                return Err(Error::new(SqlState::DEADLOCK_DETECTED, "deadlock detected"));
            }
            state.locks.awaited.insert(session, (key, hold));
            Ok(false)
        });
        state.lock().locks.awaited.remove(&session);
        let expired = || Error::new(SqlState::LOCK_NOT_AVAILABLE, "canceling statement due to lock timeout");
        if is_taken? { Ok(true) } else { Err(expired()) }
    }

    fn unlock(&self, key: LockKey, shared: bool) -> bool {
        let hold = Hold { session: self.backend.id, shared, level: None };
        let was_held = self.database.backends.change_locks(|locks| locks.release_one(key, hold));
        if !was_held {
            self.warn(format!("you don't own a lock of type {}", if shared { "ShareLock" } else { "ExclusiveLock" }));
        }
        was_held
    }

    fn unlock_all(&self) {
        self.database.backends.change_locks(|locks| locks.release(self.backend.id, |level| level.is_none()));
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "session {}", self.backend.id)
    }
}
