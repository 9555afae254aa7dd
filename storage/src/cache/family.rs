//! Entries that stop being useful together, such as those of one data file.
//!
//! Eviction would remove them in the end. But each takes memory until then, and a table that is written all day leaves
//! thousands of tiny files behind.

use std::ops::RangeInclusive;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use super::index::Index;
use super::{Cache, Key};

/// The bits of a key that tell the members of a family apart.
const MEMBER: Key = u64::MAX as Key;

/// Shared by all who may read or add the entries. Unless they are to be kept, they go when the last of those does.
pub struct Family {
    id: Key,
    is_kept: AtomicBool,
    index: OnceLock<Weak<Index>>,
}

impl Family {
    pub fn new(id: Key) -> Arc<Self> {
        Arc::new(Self { id, is_kept: AtomicBool::new(true), index: OnceLock::new() })
    }

    pub fn id(&self) -> Key {
        self.id
    }

    /// The key of a member, given a hash that covers the family's id too.
    pub fn key(&self, hash: Key) -> Key {
        self.id & !MEMBER | hash & MEMBER
    }

    pub fn set_kept(&self, is_kept: bool) {
        self.is_kept.store(is_kept, Relaxed);
    }

    /// Whether the entries will go as soon as this reference does.
    pub fn is_doomed(self: &Arc<Self>) -> bool {
        !self.is_kept.load(Relaxed) && Arc::strong_count(self) == 1
    }

    /// Names the cache that has the entries, or is about to.
    pub fn live_in(&self, cache: &Cache) {
        self.index.get_or_init(|| Arc::downgrade(&cache.index));
    }

    fn keys(&self) -> RangeInclusive<Key> {
        self.key(0)..=self.key(MEMBER)
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        if let Some(index) = self.index.get().filter(|_| !self.is_kept.load(Relaxed)).and_then(Weak::upgrade) {
            index.remove_all(self.keys());
        }
    }
}
