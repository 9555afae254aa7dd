//! Lets the statements that have lost a conflict over a table run again one at a time, in the order of their losses.
//!
//! Only one of them could win anyway. Side by side they would waste the others' work, and starve the slowest.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tarn_storage::Oid;
use tokio::sync::OwnedMutexGuard;

/// How long one turn may keep the others waiting. Its statement may change other files than theirs, or may wait for a
/// lock that one of them holds.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Reruns(Mutex<HashMap<Oid, Weak<Queue>>>);

#[derive(Default)]
struct Queue {
    front: Arc<tokio::sync::Mutex<()>>,
    turns_given: AtomicU64,
}

pub struct Turn {
    _front: OwnedMutexGuard<()>,
    _queue: Arc<Queue>,
}

impl Reruns {
    /// Waits for the turn, and gives `None` if the queue stands still.
    pub async fn turn(&self, table: Oid) -> Option<Turn> {
        let queue = self.queue(table);
        let mut waiting = pin!(Arc::clone(&queue.front).lock_owned());
        loop {
            let given = queue.turns_given.load(Relaxed);
            match tokio::time::timeout(PATIENCE, &mut waiting).await {
                Ok(front) => {
                    queue.turns_given.fetch_add(1, Relaxed);
                    return Some(Turn { _front: front, _queue: queue });
                }
                Err(_) if queue.turns_given.load(Relaxed) == given => return None,
                Err(_) => {}
            }
        }
    }

    fn queue(&self, table: Oid) -> Arc<Queue> {
        let mut queues = self.0.lock();
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = queues.get(&table).and_then(Weak::upgrade).unwrap_or_default();
        queues.insert(table, Arc::downgrade(&queue));
        queue
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn each_table_gives_one_turn_at_a_time_in_order() {
        let reruns = Reruns::default();
        let first = reruns.turn(1).await;
        let (mut second, mut third) = (reruns.turn(1).boxed(), reruns.turn(1).boxed());
        assert!((&mut second).now_or_never().is_none() && (&mut third).now_or_never().is_none());
        assert!(reruns.turn(2).await.is_some());
        drop(first);
        assert!((&mut third).now_or_never().is_none());
        assert!(second.await.is_some() && third.await.is_some());
    }
}
