//! The map from keys to entries. It lives in memory, and is rebuilt from the segments' records at start-up.

use std::collections::{BTreeMap, btree_map};
use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::RwLock;

use super::segment::Segment;
use super::{Entry, Found, Key};

#[derive(Default)]
pub struct Index(RwLock<BTreeMap<Key, Arc<Entry>>>);

impl Index {
    pub fn find(&self, keys: &[Key]) -> Found {
        let entries = self.0.read();
        keys.iter().map(|key| entries.get(key).cloned()).collect()
    }

    pub fn len(&self) -> usize {
        self.0.read().len()
    }

    /// How many entries there are, and the size of their values.
    pub fn size(&self) -> (usize, u64) {
        let entries = self.0.read();
        (entries.len(), entries.values().map(|entry| entry.bytes().len() as u64).sum())
    }

    /// Returns false, and changes nothing, if the key is taken.
    pub fn add(&self, entry: &Arc<Entry>) -> bool {
        let mut entries = self.0.write();
        let btree_map::Entry::Vacant(slot) = entries.entry(entry.key) else { return false };
        slot.insert(Arc::clone(entry));
        true
    }

    pub fn replace(&self, entry: Entry) {
        self.0.write().insert(entry.key, Arc::new(entry));
    }

    /// Puts the stored form of an entry in its place, unless it has been removed meanwhile.
    pub fn exchange(&self, entry: &Arc<Entry>, stored: Entry) {
        if let Some(slot) = self.0.write().get_mut(&entry.key).filter(|slot| Arc::ptr_eq(slot, entry)) {
            *slot = Arc::new(stored);
        }
    }

    pub fn remove_all(&self, keys: RangeInclusive<Key>) {
        // The last entry of a segment unmaps it, which must not hold up lookups.
        let removed: Vec<_> = self.0.write().extract_if(keys, |_, _| true).collect();
        drop(removed);
    }

    /// Removes this very entry, and not one that has since taken its key.
    pub fn remove(&self, entry: &Arc<Entry>) {
        if let btree_map::Entry::Occupied(slot) = self.0.write().entry(entry.key)
            && Arc::ptr_eq(slot.get(), entry)
        {
            slot.remove();
        }
    }

    /// Removes those of `keys` whose entries are in `segment`.
    pub fn remove_stored(&self, keys: &[Key], segment: &Arc<Segment>) {
        let is_inside = |entry: &&Arc<Entry>| entry.place.as_ref().is_some_and(|at| Arc::ptr_eq(&at.segment, segment));
        self.find(keys).iter().flatten().filter(is_inside).for_each(|entry| self.remove(entry));
    }
}
