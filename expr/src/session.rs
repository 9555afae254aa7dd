//! How functions reach the session that calls them.

use std::fmt::Debug;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tarn_types::Result;

/// What names an advisory lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LockKey {
    One(i64),
    Two(i32, i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LockMode {
    pub shared: bool,
    /// Whether it ends with the transaction, rather than when it is released.
    pub transactional: bool,
}

/// What stays the same for as long as a client is connected.
#[derive(Clone, Copy, Debug)]
pub struct Connection {
    /// What PostgreSQL calls the process id.
    pub id: i32,
    pub client: SocketAddr,
    pub server: SocketAddr,
    /// As a `timestamptz`.
    pub server_start: i64,
}

/// A session, as one of its statements sees it. Any thread may call it. A method that waits fails once the statement
/// has been stopped.
pub trait Session: Debug + Send + Sync {
    fn connection(&self) -> Connection;

    /// The text that the client sent last.
    fn query(&self) -> Arc<str>;

    fn setting(&self, name: &str) -> Result<String>;

    /// Gives the setting's new value. With no value, it returns to its initial one.
    fn set(&self, name: &str, value: Option<&str>, local: bool) -> Result<String>;

    /// The transaction's id. It has none until one is asked for with `assign`.
    fn transaction_id(&self, assign: bool) -> Option<i64>;

    fn sleep(&self, time: Duration) -> Result<()>;

    /// Cancels the statement of the session with this id, and tells whether there is such a session.
    fn cancel(&self, id: i32) -> Result<bool>;

    /// Ends the session with this id. With any `patience`, tells whether it has ended within that time.
    fn terminate(&self, id: i32, patience: Duration) -> Result<bool>;

    /// Tells whether the lock was taken, which it always is after a `wait`.
    fn lock(&self, key: LockKey, mode: LockMode, wait: bool) -> Result<bool>;

    /// Releases a lock once, and tells whether it was held.
    fn unlock(&self, key: LockKey, shared: bool) -> bool;

    /// Releases every lock that does not end with the transaction.
    fn unlock_all(&self);
}
