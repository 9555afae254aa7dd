//! A segment: a file of entries, mapped once, and the records that say where each entry is.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use memmap2::{Mmap, MmapOptions};
use tarn_types::buffer::Buffer;
use xxhash_rust::xxh3::xxh3_64;

use super::Key;
use super::eviction::Usage;
use super::guarded::GuardedFile;
use super::trap::{Trap, page_size};
use super::watch::Ledger;

/// Describes one entry. The checksum covers the key too, so a damaged record matches nothing.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    key: Key,
    offset: u64,
    pub len: u64,
    checksum: u64,
}

impl Record {
    pub const SIZE: usize = 40;

    pub fn new(key: Key, offset: usize, bytes: &[u8]) -> Self {
        Self { key, offset: offset as u64, len: bytes.len() as u64, checksum: checksum(key, bytes) }
    }

    /// Gives `None` if the entry is not within the first `data_len` bytes of its segment.
    pub fn parse(bytes: &[u8; Self::SIZE], data_len: u64) -> Option<Self> {
        let [low, high, offset, len, checksum] = bytemuck::pod_read_unaligned::<[u64; 5]>(bytes);
        let key = u128::from(high) << 64 | u128::from(low);
        (offset.checked_add(len)? <= data_len).then_some(Self { key, offset, len, checksum })
    }

    pub fn to_words(self) -> [u64; 5] {
        [self.key as u64, (self.key >> 64) as u64, self.offset, self.len, self.checksum]
    }

    pub fn key(self) -> Key {
        self.key
    }

    pub fn range(self) -> Range<usize> {
        self.offset as usize..(self.offset + self.len) as usize
    }

    pub fn matches(self, bytes: &[u8]) -> bool {
        checksum(self.key, bytes) == self.checksum
    }
}

fn checksum(key: Key, bytes: &[u8]) -> u64 {
    xxh3_64(bytes) ^ xxh3_64(&key.to_le_bytes()).rotate_left(1)
}

/// An open data file. It stays mapped, even after it is unlinked, for as long as any buffer points into it.
pub struct Segment {
    pub data: Arc<GuardedFile>,
    pub usage: Usage,
    ledger: Arc<Ledger>,
    map: Mmap,
}

/// Arrow asks this of a buffer's owner. No panic can leave the locks in a segment holding half a change.
impl RefUnwindSafe for Segment {}

impl Drop for Segment {
    fn drop(&mut self) {
        self.ledger.remove(&self.data);
    }
}

impl Segment {
    /// Maps `capacity` bytes, which may be more than the file holds yet.
    pub fn map(file: File, capacity: usize, ledger: &Arc<Ledger>) -> io::Result<Arc<Self>> {
        // SAFETY: the folder's lock keeps other servers out, and this one only ever appends. Only bytes that have been
        // written or verified are read through the mapping. Should another program change them, decoding still stays
        // within the entry, and a `Watch` rejects what comes of it.
        let map = unsafe { MmapOptions::new().len(capacity).map(&file)? };
        // SAFETY: dropping the segment takes the trap away before the mapping, and zeros are such a change.
        let data = Arc::new(GuardedFile::new(file, unsafe { Trap::set(&map)? })?);
        ledger.add(&data);
        let segment = Self { data, usage: Usage::default(), ledger: Arc::clone(ledger), map };
        segment.usage.note(0);
        Ok(Arc::new(segment))
    }

    pub fn capacity(&self) -> usize {
        self.map.len()
    }

    pub fn buffer(self: &Arc<Self>, range: Range<usize>) -> Buffer {
        let bytes = &self.map[range];
        // SAFETY: the bytes are mapped for as long as the segment lives, and the buffer owns a reference to it.
        unsafe { Buffer::from_custom_allocation(NonNull::from(bytes).cast(), bytes.len(), Arc::clone(self) as _) }
    }

    /// Whether all the pages of `range` are in memory.
    pub fn is_resident(&self, range: Range<usize>) -> bool {
        let page = page_size();
        let bytes = &self.map[range.start / page * page..range.end];
        let mut states = vec![0u8; bytes.len().div_ceil(page)];
        // SAFETY: `bytes` is mapped and starts a page, and `states` has a byte for each of its pages.
        let outcome =
            unsafe { libc::mincore(bytes.as_ptr().cast_mut().cast(), bytes.len(), states.as_mut_ptr().cast()) };
        outcome == 0 && states.iter().all(|state| state & 1 == 1)
    }

    /// Fills the page tables for `range`. Where the system can't, pages are mapped as they are touched.
    pub fn populate(&self, range: Range<usize>) {
        #[cfg(target_os = "linux")]
        let advice = memmap2::Advice::PopulateRead;
        #[cfg(not(target_os = "linux"))]
        let advice = memmap2::Advice::WillNeed;
        self.map.advise_range(advice, range.start, range.len()).ok();
    }
}
