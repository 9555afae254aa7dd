//! Normalized keys: each row's sort keys as a sequence of words that compare as unsigned integers.
//!
//! Integer keys are packed by their measured range, several to a word, and strings give seven bytes at a time. Rows are
//! sorted by their first word, and only those that tie ever have a second one made.

use tarn_types::interrupt::{self, STRETCH, checkpoint};
use tarn_types::{Batch, Flat, Strings, Values, Vector};

use crate::keys::{Integer, KeyForm, integer_range, match_integers};

#[derive(Clone)]
pub struct Key {
    pub column: usize,
    pub form: KeyForm,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Key {
    pub fn of(&self, rows: &Batch) -> Vector {
        self.form.keys(rows.columns[self.column].clone())
    }
}

/// A row, with the word that it is being sorted by.
#[derive(Clone, Copy)]
pub struct Item {
    pub word: u64,
    pub row: u32,
}

/// An integer column, as `bits` bits of a word. NULLs give zero, and are told apart by a field before this one.
struct Field {
    values: Flat,
    /// The value that sorts first.
    first: i64,
    bits: u32,
}

impl Field {
    fn append(&self, items: &mut [Item]) {
        fn append<T: Integer>(field: &Field, slots: &[T], items: &mut [Item]) {
            for item in items {
                let row = item.row as usize;
                let distance = if field.values.is_null(row) { 0 } else { slots[row].into().abs_diff(field.first) };
                item.word = item.word.unbounded_shl(field.bits) | distance;
            }
        }
        match_integers!(self.values, slots => append(self, slots, items), _ => ());
    }
}

enum Level {
    Packed(Vec<Field>),
    /// All the strings begin with the same `shared` bytes, which are passed over.
    Bytes {
        values: Flat,
        shared: usize,
        descending: bool,
    },
}

/// So many bytes of a string go into a word, above a byte that tells how many of them there were.
const BYTES_PER_WORD: usize = 7;

fn string_word(strings: &Strings, row: usize, offset: usize) -> u64 {
    let rest = strings.get(row).get(offset..).unwrap_or_default();
    if let Some(eight) = rest.first_chunk() {
        return u64::from_be_bytes(*eight) | 0xff;
    }
    rest.iter().enumerate().fold(rest.len() as u64, |word, (index, &byte)| word | u64::from(byte) << (56 - 8 * index))
}

/// The length of what all the strings begin with, as URLs and generated names do.
fn shared_prefix(values: &Flat) -> usize {
    let mut strings = (0..values.len()).filter(|&row| !values.is_null(row)).map(|row| (row, values.strings().get(row)));
    let Some((_, mut prefix)) = strings.next() else { return 0 };
    for (row, string) in strings {
        if prefix.is_empty() {
            break;
        } else if !string.starts_with(prefix) {
            prefix = &prefix[..prefix.iter().zip(string).take_while(|(a, b)| a == b).count()];
        }
        if row % STRETCH == 0 {
            checkpoint();
        }
    }
    prefix.len()
}

/// Many items take long enough to sort that the comparisons must pass a checkpoint now and then.
fn sort_by_word(items: &mut [Item]) {
    if items.len() < 4 * STRETCH {
        return items.sort_unstable_by_key(|item| item.word);
    }
    let mut comparisons = 0_u16;
    items.sort_unstable_by(|a, b| {
        comparisons = comparisons.wrapping_add(1);
        if comparisons == 0 {
            checkpoint();
        }
        a.word.cmp(&b.word)
    });
}

pub struct Order {
    levels: Vec<Level>,
}

impl Order {
    /// The first word is made of no more than the `leading` keys.
    pub fn new(rows: &Batch, keys: &[Key], leading: usize) -> Self {
        let mut order = Self { levels: Vec::new() };
        for (index, key) in keys.iter().enumerate() {
            if index == leading {
                if order.levels.is_empty() {
                    order.levels.push(Level::Packed(Vec::new()));
                }
                order.levels.push(Level::Packed(Vec::new()));
            }
            order.add(key.of(rows).into_flat(), key);
        }
        order
    }

    fn add(&mut self, values: Flat, key: &Key) {
        if let Some(nulls) = values.nulls() {
            self.add_field(interrupt::collect(nulls.iter().map(u8::from)).into(), !key.nulls_first);
        }
        match values.values() {
            Values::Bytes(_) => {
                self.levels.push(Level::Bytes { shared: shared_prefix(&values), values, descending: key.descending })
            }
            Values::I128(wide) => {
                for half in [|value: i128| (value >> 64) as i64, |value: i128| value as i64 ^ i64::MIN] {
                    let halves = Flat::from(interrupt::collect(wide.iter().copied().map(half)));
                    self.add_field(halves.with_nulls(values.nulls().cloned()), key.descending);
                }
            }
            _ => self.add_field(values, key.descending),
        }
    }

    fn add_field(&mut self, values: Flat, descending: bool) {
        checkpoint();
        let Some((min, max)) = integer_range(&values).filter(|(min, max)| min < max) else { return };
        let field = Field { values, first: if descending { max } else { min }, bits: max.abs_diff(min).ilog2() + 1 };
        match self.levels.last_mut() {
            Some(Level::Packed(fields)) if fields.iter().map(|field| field.bits).sum::<u32>() + field.bits <= 64 => {
                fields.push(field)
            }
            _ => self.levels.push(Level::Packed(vec![field])),
        }
    }

    /// Whether all the rows have the same keys.
    pub fn is_trivial(&self) -> bool {
        self.levels.is_empty()
    }

    /// The rows with their first words.
    pub fn items(&self, rows: impl Iterator<Item = usize>) -> Vec<Item> {
        let mut items: Vec<Item> = rows.map(|row| Item { word: 0, row: row as u32 }).collect();
        self.fill(&mut items, 0, 0);
        items
    }

    fn fill(&self, items: &mut [Item], level: usize, offset: usize) {
        items.chunks_mut(STRETCH).for_each(|piece| self.fill_piece(piece, level, offset));
    }

    fn fill_piece(&self, items: &mut [Item], level: usize, offset: usize) {
        checkpoint();
        items.iter_mut().for_each(|item| item.word = 0);
        match self.levels.get(level) {
            Some(Level::Packed(fields)) => fields.iter().for_each(|field| field.append(items)),
            Some(Level::Bytes { values, shared, descending }) => {
                let offset = shared + offset;
                let (strings, flip) = (values.strings(), if *descending { u64::MAX } else { 0 });
                for item in items {
                    let row = item.row as usize;
                    item.word = flip ^ if values.is_null(row) { 0 } else { string_word(strings, row, offset) };
                }
            }
            None => items.iter_mut().for_each(|item| item.word = item.row.into()),
        }
    }

    /// Sorts rows that have their first words. Rows with equal keys stay in the order of their numbers.
    pub fn sort(&self, mut items: Vec<Item>) -> Vec<u32> {
        let mut pending = vec![(0..items.len(), 0, 0)];
        while let Some((range, level, offset)) = pending.pop() {
            let mut start = range.start;
            let tied = &mut items[range];
            if (level, offset) != (0, 0) {
                self.fill(tied, level, offset);
            }
            sort_by_word(tied);
            for run in tied.chunk_by(|a, b| a.word == b.word) {
                if run.len() > 1 {
                    let string_goes_on = matches!(self.levels[level], Level::Bytes { descending, .. }
                        if run[0].word as u8 == if descending { 0 } else { 0xff });
                    let (level, offset) =
                        if string_goes_on { (level, offset + BYTES_PER_WORD) } else { (level + 1, 0) };
                    pending.push((start..start + run.len(), level, offset));
                }
                start += run.len();
            }
        }
        items.into_iter().map(|item| item.row).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use tarn_types::{FlatBuilder, Type, Value};

    use super::*;

    fn random_value(random: &mut fastrand::Rng, ty: &Type) -> Value {
        match ty {
            _ if random.u8(..8) == 0 => Value::Null,
            Type::Int4 => Value::I32(random.i32(-2..2)),
            Type::Int8 => Value::I64([i64::MIN, -1, 0, i64::MAX][random.usize(..4)]),
            Type::Float8 => Value::F64([f64::NAN, -0.0, 0.0, -1.5, f64::INFINITY][random.usize(..5)]),
            Type::Bytea => Value::Bytes([&b"https://www."[..], &b"ab".repeat(random.usize(..9))].concat().into()),
            Type::Text => Value::Bytes((0..random.usize(..18)).map(|_| u8::from(random.u8(..9) == 0)).collect()),
            _ => Value::I128(random.i128(-2..2) << [0, 63, 100][random.usize(..3)]),
        }
    }

    #[test]
    fn any_mix_of_keys_sorts_as_comparing_values_does() {
        let types =
            [Type::Int4, Type::Int8, Type::Float8, Type::Text, Type::Bytea, Type::Decimal { precision: 38, scale: 0 }];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let (mut keys, mut columns) = (Vec::new(), Vec::new());
            for column in 0..random.usize(..4) {
                let ty = &types[random.usize(..types.len())];
                let mut values = FlatBuilder::new(ty.physical());
                (0..100).for_each(|_| values.push(&random_value(&mut random, ty)));
                columns.push(Vector::from(values.finish()));
                keys.push(Key {
                    column,
                    form: KeyForm::new(ty),
                    descending: random.bool(),
                    nulls_first: random.bool(),
                });
            }
            let compare = |key: &Key, a: u32, b: u32| {
                let (a, b) = (columns[key.column].get(a as usize), columns[key.column].get(b as usize));
                match a.compare(&b) {
                    Some(order) => {
                        if key.descending {
                            order.reverse()
                        } else {
                            order
                        }
                    }
                    None => (a.is_null() != key.nulls_first).cmp(&(b.is_null() != key.nulls_first)),
                }
            };
            let mut expected: Vec<u32> = (0..100).collect();
            expected.sort_by(|&a, &b| keys.iter().fold(Ordering::Equal, |order, key| order.then(compare(key, a, b))));
            let order = Order::new(&Batch::new(columns.clone(), 100), &keys, random.usize(..3));
            assert_eq!(order.sort(order.items(0..100)), expected);
        }
    }
}
