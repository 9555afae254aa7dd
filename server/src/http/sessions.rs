//! The console's open sessions, by token. Each has a task, which runs its requests in turn.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use tarn_types::Result;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::timeout;

use crate::database::Database;
use crate::wire::{CancelKey, LocalClient, Transcript, random};

/// A page that is closed says no goodbye, so a session ends after this long without a request.
const IDLE_TIME: Duration = Duration::from_secs(30 * 60);
/// A cancel request that comes before its query is lost, so one for an abandoned query is repeated this often.
const CANCEL_PERIOD: Duration = Duration::from_millis(100);

type Job = (String, oneshot::Sender<Transcript>);

pub struct Sessions {
    database: Arc<Database>,
    by_token: Arc<Mutex<HashMap<String, Arc<Session>>>>,
}

pub struct Session {
    database: Arc<Database>,
    key: CancelKey,
    jobs: mpsc::Sender<Job>,
    ending: Notify,
}

impl Sessions {
    pub fn new(database: Arc<Database>) -> Self {
        Self { database, by_token: Arc::default() }
    }

    /// Keeps a client that has logged in, and returns its token.
    pub fn open(&self, client: LocalClient) -> Result<String> {
        let token = URL_SAFE_NO_PAD.encode(random::<32>()?);
        let (jobs, queue) = mpsc::channel(1);
        let (database, key) = (Arc::clone(&self.database), client.key.clone());
        let session = Arc::new(Session { database, key, jobs, ending: Notify::new() });
        self.by_token.lock().insert(token.clone(), Arc::clone(&session));

        let (all, own) = (Arc::clone(&self.by_token), token.clone());
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = session.ending.notified() => {}
                () = session.attend(client, queue) => {}
            }
            all.lock().remove(&own);
        });
        Ok(token)
    }

    pub fn find(&self, token: &str) -> Option<Arc<Session>> {
        self.by_token.lock().get(token).cloned()
    }
}

impl Session {
    /// `None` if the session has ended. Dropping the future cancels the statements.
    pub async fn run(&self, sql: String) -> Option<Transcript> {
        let (reply, transcript) = oneshot::channel();
        self.jobs.send((sql, reply)).await.ok()?;
        transcript.await.ok()
    }

    pub fn cancel(&self) {
        self.database.backends.cancel(self.key.pid, &self.key.secret);
    }

    pub fn end(&self) {
        self.ending.notify_one();
    }

    async fn attend(&self, mut client: LocalClient, mut queue: mpsc::Receiver<Job>) {
        loop {
            let job = tokio::select! {
                biased;
                () = client.closed() => None,
                job = timeout(IDLE_TIME, queue.recv()) => job.ok().flatten(),
            };
            let Some((sql, mut reply)) = job else { return };
            if reply.is_closed() {
                continue;
            }
            let mut work = pin!(client.run(sql));
            tokio::select! {
                transcript = &mut work => drop(reply.send(transcript)),
                () = reply.closed() => {
                    self.cancel();
                    while timeout(CANCEL_PERIOD, &mut work).await.is_err() {
                        self.cancel();
                    }
                }
            }
        }
    }
}
