//! The latest statements that have ended. One thread writes them out soon after, and another saves them in the lake.

use std::collections::VecDeque;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tarn_storage::Lake;
use tarn_types::Result;

use super::archive::Archive;
use super::record::{Ended, Record};
use crate::failed;

const MOST_RECORDS: usize = 10_000;
pub(super) const MOST_BYTES: usize = 32 << 20;
/// How long a statement's text and plans are kept whole, so that a busy server's are written out many at a time.
const SETTLING_DELAY: Duration = Duration::from_millis(200);
/// How long a shutdown waits for a store that does not answer.
const LAST_SAVE_TIME: Duration = Duration::from_secs(3);

pub struct History {
    ended: Mutex<VecDeque<Ended>>,
    kept: Mutex<Kept>,
    archive: Option<Archive>,
    /// Each asks its thread to do its work soon.
    settling: mpsc::SyncSender<()>,
    saving: mpsc::SyncSender<()>,
}

#[derive(Default)]
struct Kept {
    records: VecDeque<Arc<Record>>,
    bytes: usize,
    /// How many of the last records the archive has yet to be given.
    unsaved: usize,
}

impl Kept {
    fn push(&mut self, record: Arc<Record>) {
        self.bytes += record.bytes();
        self.records.push_back(record);
        while self.records.len() > MOST_RECORDS || self.bytes > MOST_BYTES {
            self.bytes -= self.records.pop_front().map_or(0, |oldest| oldest.bytes());
        }
        self.unsaved = (self.unsaved + 1).min(self.records.len());
    }

    fn take_unsaved(&mut self) -> Vec<Arc<Record>> {
        self.records.range(self.records.len() - std::mem::take(&mut self.unsaved)..).cloned().collect()
    }
}

impl History {
    pub(super) fn start(lake: Option<Arc<Lake>>) -> Result<Arc<Self>> {
        let ((settling, settles), (saving, saves)) = (mpsc::sync_channel(1), mpsc::sync_channel(1));
        let archive = lake.map(Archive::new);
        let history = Arc::new(Self { ended: Mutex::default(), kept: Mutex::default(), archive, settling, saving });
        history.on_request("tarn-history", settles, SETTLING_DELAY, Self::settle)?;
        if let Some(archive) = &history.archive {
            history.on_request("tarn-archive", saves, archive.delay(), Self::save)?;
        }
        Ok(history)
    }

    /// Starts a thread that does its `work` a while after it is asked, and otherwise never wakes.
    fn on_request(
        self: &Arc<Self>,
        name: &str,
        requests: mpsc::Receiver<()>,
        delay: Duration,
        work: fn(&Self),
    ) -> Result<()> {
        let history = Arc::downgrade(self);
        spawn(name, move || {
            while requests.recv().is_ok() {
                std::thread::sleep(delay);
                let _ = requests.try_recv();
                Weak::upgrade(&history).inspect(|history| work(history));
            }
        })
    }

    pub(super) fn add(&self, statement: Ended) {
        let mut ended = self.ended.lock();
        ended.push_back(statement);
        let overflow = (ended.len() > MOST_RECORDS).then(|| ended.pop_front());
        drop((ended, overflow));
        let _ = self.settling.try_send(());
    }

    fn settle(&self) {
        let mut kept = self.kept.lock();
        let ended = std::mem::take(&mut *self.ended.lock());
        ended.into_iter().for_each(|statement| kept.push(Arc::new(statement.into_record())));
        if kept.unsaved > 0 {
            let _ = self.saving.try_send(());
        }
    }

    fn save(&self) {
        self.archive.iter().for_each(|archive| archive.save(|| self.kept.lock().take_unsaved()));
    }

    /// This server's statements, and those that others have saved, oldest first. Blocks.
    pub fn records(&self) -> Vec<Arc<Record>> {
        let mut records = self.archive.as_ref().map(Archive::others).unwrap_or_default();
        self.settle();
        records.extend(self.kept.lock().records.iter().cloned());
        records.sort_by_key(|record| record.origin.id);
        let mut latest = Kept::default();
        records.into_iter().for_each(|record| latest.push(record));
        latest.records.into()
    }

    /// Saves what is left, unless the store takes too long.
    pub fn flush(self: &Arc<Self>) {
        let ((done, wait), history) = (mpsc::channel::<()>(), Arc::clone(self));
        let _ = spawn("tarn-archive", move || {
            history.settle();
            history.save();
            drop(done);
        });
        let _ = wait.recv_timeout(LAST_SAVE_TIME);
    }
}

/// Writing out a plan recurses as deeply as making it did.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = std::thread::Builder::new().name(name.into()).stack_size(tarn_planner::STACK_SIZE);
    thread.spawn(work).map(drop).map_err(|error| failed("start a thread", error))
}
