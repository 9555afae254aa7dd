//! The hash table from keys to group numbers. It holds only hashes and numbers: the keys are columns beside it.

use tarn_types::{positions, prefetch};

/// How many of a hash's top bits choose its partition. Slots are chosen by the bits below, which vary within one.
pub const PARTITION_BITS: u32 = 8;

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Slot {
    hash: u64,
    /// One more than the group's number, so that zero is an empty slot.
    group: u32,
}

/// Open addressing, with linear probing, at most about half full.
#[derive(Default)]
pub struct HashTable {
    slots: Vec<Slot>,
    len: usize,
}

impl HashTable {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// Empties the table, keeping its size.
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.len) > 0 {
            self.slots.fill(Slot::default());
        }
    }

    /// Makes room for `more` hashes.
    pub fn reserve(&mut self, more: usize) {
        let needed = (self.len + more) * 15 / 8;
        if needed <= self.slots.len() {
            return;
        }
        let old = std::mem::replace(&mut self.slots, vec![Slot::default(); needed.next_power_of_two()]);
        for slot in old.into_iter().filter(|slot| slot.group != 0) {
            *self.slot(slot.hash) = slot;
        }
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash << PARTITION_BITS) * self.slots.len() as u128) >> 64) as usize
    }

    /// The slot that holds `hash`, or else the empty one where it belongs.
    #[inline]
    fn slot(&mut self, hash: u64) -> &mut Slot {
        let mut index = self.home(hash);
        // One branch, since whether a key is new cannot be predicted, and whether it meets another mostly can.
        while (self.slots[index].hash ^ hash).min(self.slots[index].group.into()) != 0 {
            index = (index + 1) & (self.slots.len() - 1);
        }
        &mut self.slots[index]
    }

    /// The group of each hash. Unknown ones get numbers from `next_group` on, and their positions are given too.
    pub fn find_or_add(&mut self, hashes: &[u64], next_group: u32) -> (Vec<u32>, Vec<u32>) {
        // Where equal keys come in runs, only the first of each is looked up.
        let changes = run_starts(hashes);
        if changes.iter().map(|&change| u32::from(change)).sum::<u32>() as usize * 4 > hashes.len() * 3 {
            return self.look_up(hashes, next_group);
        }
        let firsts = positions::from_flags(&changes);
        let (groups, added) = self.look_up(&tarn_types::gather(hashes, &firsts), next_group);
        (tarn_types::gather(&groups, &run_numbers(&changes, 0)), tarn_types::gather(&firsts, &added))
    }

    fn look_up(&mut self, hashes: &[u64], next_group: u32) -> (Vec<u32>, Vec<u32>) {
        const AHEAD: usize = 16;
        self.reserve(hashes.len());
        let (mut added, mut count) = (vec![0; hashes.len()], 0);
        let look_up = |(position, &hash): (usize, &u64)| {
            prefetch(&self.slots, hashes.get(position + AHEAD).map_or(0, |&hash| self.home(hash)));
            let slot = self.slot(hash);
            let is_new = slot.group == 0;
            *slot = Slot { hash, group: if is_new { next_group + count as u32 + 1 } else { slot.group } };
            added[count] = position as u32;
            count += usize::from(is_new);
            slot.group - 1
        };
        let groups = hashes.iter().enumerate().map(look_up).collect();
        added.truncate(count);
        self.len += count;
        (groups, added)
    }
}

/// A 1 for the first value, and for each that differs from the one before.
pub fn run_starts<T: PartialEq>(values: &[T]) -> Vec<u8> {
    let mut starts = Vec::with_capacity(values.len());
    starts.extend(values.first().map(|_| 1));
    starts.extend(
        values.iter().zip(values.get(1..).unwrap_or_default()).map(|(before, value)| u8::from(before != value)),
    );
    starts
}

/// The number of each value's run, where the first run to start is `first`.
pub fn run_numbers(starts: &[u8], first: u32) -> Vec<u32> {
    let mut number = first.wrapping_sub(1);
    let next = |&start: &u8| {
        number = number.wrapping_add(start.into());
        number
    };
    starts.iter().map(next).collect()
}
