//! The history's files in the lake.
//!
//! A file is a line that gives the format's version, and a line of JSON for each record. Its name is the id of its first
//! record and of its server, so no two servers write the same one. A server replaces its latest file until that is
//! large enough, and deletes anybody's oldest when it begins another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tarn_storage::{HistoryFile, Lake};
use tarn_types::Result;
use uuid::Uuid;

use super::Record;
use super::history::MOST_BYTES;

const HEADER: &[u8] = b"{\"version\":1}\n";
const FILE_BYTES: usize = 256 << 10;
const MOST_FILES: usize = 128;
const READS_IN_FLIGHT: usize = 8;

pub struct Archive {
    lake: Arc<Lake>,
    /// How the names of this server's files end.
    suffix: String,
    writing: Mutex<Writing>,
    /// The files of other servers and of earlier runs, as they were when last listed.
    read: Mutex<HashMap<HistoryFile, Vec<Arc<Record>>>>,
}

#[derive(Default)]
struct Writing {
    /// The name and contents of the latest file, while it has room.
    file: Option<(String, Vec<u8>)>,
    is_failing: bool,
}

impl Archive {
    pub fn new(lake: Arc<Lake>) -> Self {
        let suffix = format!("-{}.jsonl", Uuid::new_v4().simple());
        Self { lake, suffix, writing: Mutex::default(), read: Mutex::default() }
    }

    /// How long records wait to be saved together. Each request to a bucket is paid for.
    pub fn delay(&self) -> Duration {
        Duration::from_secs(if self.lake.is_local() { 1 } else { 300 })
    }

    /// Adds the records that `take` gives. A lake that cannot be written costs one line in the log.
    pub fn save(&self, take: impl FnOnce() -> Vec<Arc<Record>>) {
        let mut writing = self.writing.lock();
        let records = take();
        let Some(first) = records.first() else { return };
        let is_new = writing.file.is_none();
        let new = || (format!("{:020}{}", first.origin.id, self.suffix), HEADER.to_vec());
        let (name, mut bytes) = writing.file.take().unwrap_or_else(new);
        for record in &records {
            serde_json::to_writer(&mut bytes, &**record).expect("a record is plain data");
            bytes.push(b'\n');
        }
        writing.file = (bytes.len() < FILE_BYTES).then(|| (name.clone(), bytes.clone()));
        let saved =
            self.lake.write_history_file(&name, bytes).and_then(|()| if is_new { self.prune() } else { Ok(()) });
        if !std::mem::replace(&mut writing.is_failing, saved.is_err())
            && let Err(error) = saved
        {
            tracing::warn!("could not save the query history, which is kept in memory: {}", error.message);
        }
    }

    fn prune(&self) -> Result<()> {
        let files = self.lake.history_files()?;
        let old = &files[..files.len() - newest(&files).len()];
        if old.is_empty() { Ok(()) } else { self.lake.delete_history_files(old) }
    }

    /// What other servers and earlier runs have saved. Whatever cannot be read is left out. Blocks.
    pub fn others(&self) -> Vec<Arc<Record>> {
        let mut read = self.read.lock();
        if let Ok(files) = self.lake.history_files() {
            let files = newest(&files);
            read.retain(|file, _| files.contains(file));
            let is_new = |file: &&HistoryFile| !file.name.ends_with(&self.suffix) && !read.contains_key(*file);
            let new: Vec<_> = files.iter().filter(is_new).collect();
            let fetch =
                |file: &&HistoryFile| Some(((*file).clone(), parse(&self.lake.read_history_file(&file.name).ok()??)));
            std::thread::scope(|scope| {
                let shares = new.chunks(new.len().div_ceil(READS_IN_FLIGHT).max(1));
                let threads: Vec<_> = shares
                    .map(|share| scope.spawn(move || share.iter().filter_map(fetch).collect::<Vec<_>>()))
                    .collect();
                read.extend(threads.into_iter().flat_map(|thread| thread.join().unwrap_or_default()));
            });
        }
        read.values().flatten().cloned().collect()
    }
}

/// The files that are worth keeping: the last, and as many before it as the limits allow.
fn newest(files: &[HistoryFile]) -> &[HistoryFile] {
    let mut later = 0;
    let has_room = |file: &&HistoryFile| {
        let has_room = later < MOST_BYTES as u64;
        later += file.size;
        has_room
    };
    &files[files.len() - files.iter().rev().take(MOST_FILES).take_while(has_room).count()..]
}

/// A file of another version has no records for this one.
fn parse(bytes: &[u8]) -> Vec<Arc<Record>> {
    let lines = bytes.strip_prefix(HEADER).unwrap_or_default().split(|&byte| byte == b'\n');
    lines.filter_map(|line| serde_json::from_slice(line).ok().map(Arc::new)).collect()
}
