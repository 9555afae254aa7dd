//! Cancel requests, which arrive on a connection of their own and name a session by its id and secret key.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct CancelKeys(Arc<Mutex<Sessions>>);

#[derive(Default)]
struct Sessions {
    last_id: i32,
    /// By id and key together: a hash lookup does not leak, by its timing, how much of a key was right.
    by_key: HashMap<(i32, Vec<u8>), watch::Sender<()>>,
}

/// A session's end of its cancel key. Dropping it retires the key.
pub struct CancelSignal {
    keys: CancelKeys,
    key: (i32, Vec<u8>),
    requests: watch::Receiver<()>,
}

impl CancelKeys {
    pub fn register(&self, secret: &[u8]) -> CancelSignal {
        let (sender, requests) = watch::channel(());
        let mut sessions = self.0.lock();
        sessions.last_id = sessions.last_id % i32::MAX + 1;
        let key = (sessions.last_id, secret.to_vec());
        sessions.by_key.insert(key.clone(), sender);
        CancelSignal { keys: self.clone(), key, requests }
    }

    /// Does nothing if no session has this id and key.
    pub fn cancel(&self, id: i32, secret: &[u8]) {
        if let Some(sender) = self.0.lock().by_key.get(&(id, secret.to_vec())) {
            sender.send_replace(());
        }
    }
}

impl CancelSignal {
    /// What PostgreSQL calls the process id.
    pub fn id(&self) -> i32 {
        self.key.0
    }

    /// Forgets the requests so far, which were for work that has ended.
    pub fn clear(&mut self) {
        self.requests.mark_unchanged();
    }

    pub async fn requested(&mut self) {
        self.requests.changed().await.expect("the sender is kept until the signal is dropped");
    }
}

impl Drop for CancelSignal {
    fn drop(&mut self) {
        self.keys.0.lock().by_key.remove(&self.key);
    }
}
