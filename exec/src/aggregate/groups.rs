//! Numbers the distinct keys that it is shown, in the cheapest way that each batch allows.

use tarn_types::{BATCH_ROWS, Vector, key, positions};

use super::direct::DirectMap;
use super::key_column::KeyColumn;
use super::table::{HashTable, run_numbers, run_starts};
use crate::keys::{DictionaryWords, Hasher, Integer, KeyForm, match_integers, mix};
use crate::query::Steps;

/// How groups are being found.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// The first key is an integer that has never decreased, and is the only key. This is the greatest so far.
    Ascending(Option<i64>),
    Hashing,
}

pub struct GroupTable {
    columns: Vec<KeyColumn>,
    len: usize,
    mode: Mode,
    steps: Steps,
    hasher: Hasher,
    /// Whether equal hashes have meant equal keys so far.
    exact: bool,
    table: HashTable,
    direct: DirectMap,
}

impl GroupTable {
    pub fn new(forms: &[KeyForm], steps: Steps, words: &DictionaryWords) -> Self {
        let hasher = Hasher::sharing(forms, words);
        let (columns, table, direct) =
            (forms.iter().map(KeyColumn::new).collect(), HashTable::default(), DirectMap::default());
        let mut groups = Self { columns, len: 0, mode: Mode::Hashing, steps, exact: false, hasher, table, direct };
        groups.take();
        groups
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().map(KeyColumn::bytes).sum::<usize>() + self.table.bytes() + self.direct.bytes()
    }

    /// Whether the groups are in the order of their one key.
    pub fn is_ascending(&self) -> bool {
        matches!(self.mode, Mode::Ascending(_))
    }

    /// Whether most rows find their group in an array, so that the table's size hardly matters.
    pub fn is_direct(&self) -> bool {
        self.direct.is_active()
    }

    /// Makes room for `groups` in a table that will hash them.
    pub fn expect(&mut self, groups: usize) {
        self.table.reserve(groups);
    }

    /// Gives the groups' key values, and starts again with none.
    pub fn take(&mut self) -> Vec<Vector> {
        self.len = 0;
        self.mode =
            if self.columns.len() == 1 && self.steps.sorted_grouping { Mode::Ascending(None) } else { Mode::Hashing };
        self.exact = self.hasher.is_exact();
        self.table.clear();
        self.direct.clear();
        self.columns.iter_mut().map(KeyColumn::take).collect()
    }

    /// The group of each row of `values`, of which there is at least one.
    pub fn find_or_add(&mut self, values: &[Vector], len: usize) -> Vec<u32> {
        let keys: Vec<Vector> =
            self.columns.iter().zip(values).map(|(column, values)| column.form.keys(values.clone())).collect();
        if let Mode::Ascending(greatest) = self.mode {
            if let Some(groups) = self.continue_ascending(&keys, values, greatest) {
                return groups;
            }
            self.start_hashing();
        }
        let Some(indexes) = self.steps.direct_grouping.then(|| self.direct.indexes(&keys, len)).flatten() else {
            return self.hash(&keys, values, len);
        };
        let (mut groups, unknown) = self.direct.look_up(&indexes);
        if !unknown.is_empty() {
            let found = self.hash(&take(&keys, &unknown), &take(values, &unknown), unknown.len());
            for (row, group) in unknown.into_iter().zip(found) {
                groups[row as usize] = group;
                self.direct.remember(indexes[row as usize], group);
            }
        }
        groups
    }

    fn continue_ascending(&mut self, keys: &[Vector], values: &[Vector], greatest: Option<i64>) -> Option<Vec<u32>> {
        fn starts<T: Integer>(slots: &[T], greatest: Option<i64>) -> Option<(Vec<u8>, i64)> {
            let (first, last) = (slots[0].into(), slots[slots.len() - 1].into());
            let descends = slots.iter().zip(&slots[1..]).fold(false, |any, (before, value)| any | (before > value));
            if descends || Some(first) < greatest {
                return None;
            }
            let mut starts = run_starts(slots);
            starts[0] = u8::from(Some(first) != greatest);
            Some((starts, last))
        }
        let Vector::Flat(flat) = &keys[0] else { return None };
        if flat.nulls().is_some() || !key::is_own_key(&self.columns[0].form.ty) {
            return None;
        }
        let (starts, last) = match_integers!(flat, slots => starts(slots, greatest), _ => None)?;
        let groups = run_numbers(&starts, self.len as u32);
        self.append(keys, values, &positions::from_flags(&starts));
        self.mode = Mode::Ascending(Some(last));
        Some(groups)
    }

    /// Puts the groups that were found in ascending order into the hash table.
    fn start_hashing(&mut self) {
        let (len, keys) = (self.len, self.take());
        self.mode = Mode::Hashing;
        for start in (0..len).step_by(BATCH_ROWS) {
            let count = BATCH_ROWS.min(len - start);
            let keys = [keys[0].slice(start, count)];
            self.hash(&keys, &keys, count);
        }
    }

    fn hash(&mut self, keys: &[Vector], values: &[Vector], len: usize) -> Vec<u32> {
        self.exact &= keys.iter().all(|key| key.base().nulls().is_none());
        let hashes = self.hasher.hash(keys, len);
        self.resolve(hashes, keys, values)
    }

    fn resolve(&mut self, hashes: Vec<u64>, keys: &[Vector], values: &[Vector]) -> Vec<u32> {
        let (mut groups, added) = self.table.find_or_add(&hashes, self.len as u32);
        self.append(keys, values, &added);
        if self.exact || added.len() == hashes.len() {
            return groups;
        }
        let mut equal = vec![true; hashes.len()];
        let all: Vec<u32> = (0..hashes.len() as u32).collect();
        for (column, key) in self.columns.iter_mut().zip(keys) {
            column.mark_distinct(&groups, key, &all, &mut equal);
        }
        if equal.contains(&false) {
            // Different keys share a hash. The newcomers try again, under a hash derived from it.
            let clashing: Vec<u32> = all.into_iter().filter(|&row| !equal[row as usize]).collect();
            let derived = clashing.iter().map(|&row| mix(hashes[row as usize].wrapping_add(1))).collect();
            let found = self.resolve(derived, &take(keys, &clashing), &take(values, &clashing));
            clashing.into_iter().zip(found).for_each(|(row, group)| groups[row as usize] = group);
        }
        groups
    }

    fn append(&mut self, keys: &[Vector], values: &[Vector], rows: &[u32]) {
        for ((column, keys), values) in self.columns.iter_mut().zip(keys).zip(values) {
            column.append(keys, values, rows);
        }
        self.len += rows.len();
    }
}

fn take(vectors: &[Vector], rows: &[u32]) -> Vec<Vector> {
    vectors.iter().map(|vector| vector.take(rows)).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use tarn_types::buffer::NullBuffer;
    use tarn_types::{Flat, Type};

    use super::*;

    fn table(types: &[Type]) -> GroupTable {
        GroupTable::new(
            &types.iter().map(KeyForm::new).collect::<Vec<_>>(),
            Steps::without(&[]),
            &DictionaryWords::default(),
        )
    }

    #[test]
    fn groups_stay_right_as_the_keys_go_from_ascending_to_dense_to_scattered_to_null() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut table, mut model) = (table(&[Type::Int8]), HashMap::new());
        for batch in 0..40i64 {
            let key = |row: i64| match batch / 10 {
                0 => Some((batch * 500 + row) / 3),
                1 => Some(random.i64(-batch..2000)),
                2 => Some(random.i64(-50..50) << 57),
                _ => random.bool().then(|| random.i64(0..9)),
            };
            let keys: Vec<Option<i64>> = (0..500).map(key).collect();
            let nulls: NullBuffer = keys.iter().map(Option::is_some).collect();
            let flat = Flat::from(keys.iter().map(|key| key.unwrap_or(7)).collect::<Vec<_>>()).with_nulls(Some(nulls));
            for (key, group) in keys.into_iter().zip(table.find_or_add(&[flat.into()], 500)) {
                let next = model.len() as u32;
                assert_eq!(group, *model.entry(key).or_insert(next));
            }
        }
    }

    #[test]
    fn keys_that_share_a_hash_get_their_own_groups() {
        let keys = [Flat::from(vec![1i128, 2, 1, 3, 2]).into()];
        let mut table = table(&[Type::Decimal { precision: 38, scale: 0 }]);
        for _ in 0..2 {
            assert_eq!(table.resolve(vec![9; 5], &keys, &keys), [0, 1, 0, 2, 1]);
        }
    }
}
