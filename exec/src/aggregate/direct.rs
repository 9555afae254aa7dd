//! An array in front of the hash table, indexed by dictionary codes and small ranges of integers.

use tarn_types::{Vector, positions};

use crate::keys::{Integer, integer_range, match_integers};

/// The values that one key may take, numbered from 0.
#[derive(Clone, Copy, PartialEq)]
enum Domain {
    Entries {
        dictionary_id: u64,
        len: usize,
    },
    /// A key with the same codes as an earlier one, as the columns of one build row have. It adds no combinations.
    Follower {
        dictionary_id: u64,
        leader: usize,
    },
    /// Number 0 is NULL.
    Range {
        min: i64,
        max: i64,
    },
}

impl Domain {
    fn of(key: &Vector, earlier: &[Vector]) -> Option<Self> {
        match key {
            Vector::Dictionary { codes, dictionary } => {
                let (dictionary_id, len) = (dictionary.id(), dictionary.values().len());
                let leads = |other: &Vector| {
                    other.base().len() == len
                        && matches!(other, Vector::Dictionary { codes: others, .. } if others == codes)
                };
                Some(match earlier.iter().position(leads) {
                    Some(leader) => Self::Follower { dictionary_id, leader },
                    None => Self::Entries { dictionary_id, len },
                })
            }
            _ => integer_range(key.base()).map(|(min, max)| Self::Range { min, max }),
        }
    }

    fn len(self) -> usize {
        match self {
            Self::Entries { len, .. } => len,
            Self::Follower { .. } => 1,
            Self::Range { min, max } => {
                usize::try_from(max.abs_diff(min)).map_or(usize::MAX, |span| span.saturating_add(2))
            }
        }
    }

    /// A domain that holds `needed`: this one if it does, or else one with room to grow.
    fn covering(self, needed: Self) -> Self {
        let (Self::Range { min, max }, Self::Range { min: low, max: high }) = (self, needed) else { return needed };
        let room = (max.max(high).abs_diff(min.min(low)) / 4) as i64;
        Self::Range {
            min: if low < min { low.saturating_sub(room) } else { min },
            max: if high > max { high.saturating_add(room) } else { max },
        }
    }

    /// Appends each row's number in this domain to its `indexes`.
    fn append(self, key: &Vector, indexes: &mut [u32]) {
        fn append_range<T: Integer>(indexes: &mut [u32], slots: &[T], min: i64, len: u32) {
            let number = |value: T| (value.into().wrapping_sub(min) as u32).wrapping_add(1);
            indexes
                .iter_mut()
                .zip(slots)
                .for_each(|(index, &value)| *index = (*index * len).wrapping_add(number(value)));
        }
        let len = self.len() as u32;
        match (self, key) {
            (Self::Range { min, .. }, _) => {
                let flat = key.flat();
                let at_nulls: Vec<(usize, u32)> = match flat.nulls() {
                    Some(nulls) => (!nulls.inner()).set_indices().map(|row| (row, indexes[row] * len)).collect(),
                    None => Vec::new(),
                };
                match_integers!(flat, slots => append_range(indexes, slots, min, len), _ => ());
                at_nulls.into_iter().for_each(|(row, index)| indexes[row] = index);
            }
            (Self::Follower { .. }, _) => {}
            (_, Vector::Dictionary { codes, .. }) => {
                indexes.iter_mut().zip(codes).for_each(|(index, code)| *index = *index * len + code)
            }
            _ => unreachable!("entries are the domain only of a dictionary"),
        }
    }
}

/// Remembers the group of each combination of keys. It only ever repeats what the hash table said.
#[derive(Default)]
pub struct DirectMap {
    domains: Vec<Domain>,
    /// One more than the group's number, or zero. Empty while the domains are too large to be worth an array.
    groups: Vec<u32>,
    rows_since_reset: usize,
}

impl DirectMap {
    const LARGEST: usize = 1 << 22;

    pub fn is_active(&self) -> bool {
        !self.groups.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.groups.capacity() * size_of::<u32>()
    }

    pub fn clear(&mut self) {
        self.groups.clear();
    }

    /// Each row's place in the array, if the keys allow one.
    pub fn indexes(&mut self, keys: &[Vector], len: usize) -> Option<Vec<u32>> {
        let mut domains: Vec<Domain> =
            keys.iter().enumerate().map(|(index, key)| Domain::of(key, &keys[..index])).collect::<Option<_>>()?;
        domains.iter_mut().zip(&self.domains).for_each(|(needed, known)| *needed = known.covering(*needed));
        self.rows_since_reset += len;
        if domains != self.domains {
            self.domains = domains;
            self.clear();
        }
        if !self.is_active() {
            // Clearing the array must cost little beside the rows that it has served, however often the domains change.
            let size = self.domains.iter().fold(1usize, |size, domain| size.saturating_mul(domain.len()));
            if size > Self::LARGEST.min(self.rows_since_reset * 32) {
                return None;
            }
            self.groups.resize(size, 0);
            self.rows_since_reset = 0;
        }
        let mut indexes = vec![0; len];
        self.domains.iter().zip(keys).for_each(|(domain, key)| domain.append(key, &mut indexes));
        Some(indexes)
    }

    /// The group of each index, and the rows for which that is not known yet.
    pub fn look_up(&self, indexes: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let mut groups = tarn_types::gather(&self.groups, indexes);
        let any_unknown = groups.iter().fold(false, |any, &group| any | (group == 0));
        let unknown = match any_unknown {
            true => positions::from_flags(&groups.iter().map(|&group| u8::from(group == 0)).collect::<Vec<_>>()),
            false => Vec::new(),
        };
        groups.iter_mut().for_each(|group| *group = group.wrapping_sub(1));
        (groups, unknown)
    }

    pub fn remember(&mut self, index: u32, group: u32) {
        self.groups[index as usize] = group + 1;
    }
}
