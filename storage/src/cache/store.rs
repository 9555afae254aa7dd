//! The set of segments: loading it, appending to it, and keeping it under its size.

use std::fs::{self, File};
use std::io;
use std::sync::Arc;

use tarn_types::size::Share;

use super::disk::{Disk, Transfer};
use super::folder::{Folder, is_linked, private_file};
use super::index::Index;
use super::segment::{Record, Segment};
use super::watch::Ledger;
use super::{Entry, Key, eviction};

/// Entries start on a cache line.
const ALIGNMENT: usize = 64;
/// Each segment keeps a file open, and every restart begins a new one.
const MOST_SEGMENTS: usize = 256;
/// Each entry also takes about so much memory, which limits their number where files are tiny.
const ENTRY_MEMORY: usize = 512;
const INDEX_MEMORY: Share = Share { one_in: 32, at_most: 4 << 30 };

fn most_entries() -> usize {
    INDEX_MEMORY.bytes() / ENTRY_MEMORY
}

/// A segment, and what is needed to evict it.
struct Member {
    id: u64,
    segment: Arc<Segment>,
    keys: Vec<Key>,
    /// The size of both its files.
    size: u64,
}

impl Member {
    /// Whether it is damaged, or none of its entries is left.
    fn is_useless(&self) -> bool {
        self.segment.data.is_known_damaged() || Arc::strong_count(&self.segment) == 1
    }
}

/// The segment that is being appended to.
struct Active {
    member: Member,
    records: File,
    end: usize,
}

pub struct Store {
    folder: Folder,
    index: Arc<Index>,
    ledger: Arc<Ledger>,
    pub capacity: u64,
    sealed: Vec<Member>,
    active: Option<Active>,
    next_id: u64,
}

impl Store {
    /// Reads the segments' records, but none of their data.
    pub fn open(folder: Folder, capacity: Option<u64>, index: Arc<Index>, ledger: Arc<Ledger>) -> io::Result<Self> {
        let ids = folder.segments()?;
        let next_id = ids.last().map_or(0, |last| last + 1);
        let load = |&id: &u64| load(&folder, id, &index, &ledger).inspect_err(|_| folder.remove_segment(id)).ok();
        let sealed: Vec<Member> = ids.iter().filter_map(load).collect();
        let capacity = match capacity {
            Some(capacity) => capacity,
            None => (folder.free_bytes()? + sealed.iter().map(|member| member.size).sum::<u64>()) / 3,
        };
        let mut store = Self { folder, index, ledger, capacity, sealed, active: None, next_id };
        store.make_room(0);
        Ok(store)
    }

    /// The disk space that an entry takes.
    pub fn footprint(entry: &Entry) -> u64 {
        (padded_len(entry) + Record::SIZE) as u64
    }

    pub fn largest_entry(&self) -> u64 {
        self.capacity / 2
    }

    /// Small enough that an eviction loses little, and large enough that a full cache has few files.
    fn segment_size(&self) -> u64 {
        (self.capacity / 16).min((self.capacity / 128).max(256 << 20))
    }

    /// Writes entries, and points the index at their stored form.
    pub fn append(&mut self, mut entries: &[Arc<Entry>], disk: &mut Disk) -> io::Result<()> {
        while let Some(first) = entries.first() {
            let mut active = self.take_active(Self::footprint(first))?;
            let (mut count, mut size) = (0, active.member.size);
            while let Some(entry) = entries.get(count)
                && size + Self::footprint(entry) <= active.member.segment.capacity() as u64
            {
                size += Self::footprint(entry);
                count += 1;
            }
            self.make_room(size);
            // Even a write that fails may take up its space.
            active.member.size = size;
            match active.write(&entries[..count], &self.index, disk) {
                Some(Ok(())) => (self.active, entries) = (Some(active), &entries[count..]),
                Some(Err(error)) => {
                    self.seal(active);
                    return Err(error);
                }
                // Another program has got at the file. If it gets even at a new one, these entries are given up.
                None => {
                    entries = &entries[if active.member.keys.is_empty() { count } else { 0 }..];
                    self.seal(active);
                }
            }
        }
        Ok(())
    }

    /// The active segment if it can take `needed` more bytes, or else a new one.
    fn take_active(&mut self, needed: u64) -> io::Result<Active> {
        if let Some(active) = self.active.take() {
            let Member { segment, size, keys, .. } = &active.member;
            let has_room = size + needed <= segment.capacity() as u64 && keys.len() < most_entries() / 16;
            if has_room && is_linked(&segment.data.file) {
                return Ok(active);
            }
            self.seal(active);
        }
        self.folder.restore()?;
        let id = self.next_id;
        self.next_id += 1;
        Active::create(&self.folder, id, self.segment_size().max(needed), &self.ledger)
            .inspect_err(|_| self.folder.remove_segment(id))
    }

    fn seal(&mut self, Active { member, .. }: Active) {
        if member.keys.is_empty() { self.folder.remove_segment(member.id) } else { self.sealed.push(member) }
    }

    /// Evicts the sealed segments that are of no use, and then others until `extra` bytes fit beside them.
    fn make_room(&mut self, extra: u64) {
        while let Some(useless) = self.sealed.iter().position(Member::is_useless) {
            self.evict(useless);
        }
        while self.sealed.len() >= MOST_SEGMENTS
            || self.index.len() > most_entries()
            || self.sealed.iter().map(|member| member.size).sum::<u64>() + extra > self.capacity
        {
            let candidates = self.sealed.iter().map(|member| (&member.segment.usage, member.size));
            let Some(victim) = eviction::victim(candidates, self.capacity) else { return };
            self.evict(victim);
        }
    }

    fn evict(&mut self, position: usize) {
        let member = self.sealed.remove(position);
        self.index.remove_stored(&member.keys, &member.segment);
        self.folder.remove_segment(member.id);
    }
}

fn padded_len(entry: &Entry) -> usize {
    entry.bytes().len().next_multiple_of(ALIGNMENT)
}

/// Opens a segment of an earlier run. Its entries replace those of older segments, which may have been damaged.
fn load(folder: &Folder, id: u64, index: &Index, ledger: &Arc<Ledger>) -> io::Result<Member> {
    let [data, records] = folder.paths(id);
    let (file, records) = (File::open(data)?, fs::read(records)?);
    let data_len = file.metadata()?.len();
    let segment = Segment::map(file, data_len as usize, ledger)?;
    let mut keys = Vec::new();
    for record in records.as_chunks().0.iter().filter_map(|bytes| Record::parse(bytes, data_len)) {
        keys.push(record.key());
        index.replace(Entry::stored(&segment, record));
    }
    Ok(Member { id, segment, keys, size: data_len + records.len() as u64 })
}

impl Active {
    fn create(folder: &Folder, id: u64, capacity: u64, ledger: &Arc<Ledger>) -> io::Result<Self> {
        let [data, records] = folder.paths(id).map(|path| private_file().create_new(true).open(path));
        let segment = Segment::map(data?, capacity as usize, ledger)?;
        Ok(Self { member: Member { id, segment, keys: Vec::new(), size: 0 }, records: records?, end: 0 })
    }

    /// Nothing is synced: after a power failure, the checksums tell which entries made it.
    /// Gives `None` if the file can no longer be appended to.
    fn write(&mut self, entries: &[Arc<Entry>], index: &Index, disk: &mut Disk) -> Option<io::Result<()>> {
        let Member { segment, keys, .. } = &mut self.member;
        let (mut records, mut transfers) = (Vec::new(), Vec::new());
        for entry in entries {
            records.push(Record::new(entry.key, self.end, entry.bytes()));
            transfers.push(Transfer::write(&segment.data.file, self.end, entry.bytes()));
            self.end += padded_len(entry);
        }
        let words: Vec<u64> = records.iter().flat_map(|record| record.to_words()).collect();
        transfers.push(Transfer::write(&self.records, keys.len() * Record::SIZE, bytemuck::cast_slice(&words)));
        if let Err(error) = segment.data.append(|| disk.run(transfers).into_iter().collect())? {
            return Some(Err(error));
        }
        segment.usage.note(0);
        for (entry, record) in entries.iter().zip(records) {
            let stored = Entry::stored(segment, record);
            stored.place.iter().for_each(|place| place.admit());
            keys.push(record.key());
            index.exchange(entry, stored);
        }
        Some(Ok(()))
    }
}
