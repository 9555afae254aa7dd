//! Keys of joins and groups: their form, their range and their hashes.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tarn_types::{Dictionary, Flat, Physical, Strings, Type, Values, Vector, gather, key};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Runs `$body` with `$slots` bound to the slots of a flat vector of integers of up to 64 bits, or else gives `$other`.
macro_rules! match_integers {
    ($flat:expr, $slots:ident => $body:expr, _ => $other:expr) => {
        match $flat.values() {
            tarn_types::Values::Bool($slots) => $body,
            tarn_types::Values::I32($slots) => $body,
            tarn_types::Values::I64($slots) => $body,
            _ => $other,
        }
    };
}
pub(crate) use match_integers;

/// An integer slot of up to 64 bits.
pub trait Integer: Copy + Ord + Into<i64> {}

impl<T: Copy + Ord + Into<i64>> Integer for T {}

/// How one key column is made from its values, so that equal values have equal bytes.
#[derive(Clone)]
pub struct KeyForm {
    pub ty: Type,
    pub physical: Physical,
}

impl KeyForm {
    pub fn new(ty: &Type) -> Self {
        Self { ty: ty.clone(), physical: key::physical(ty) }
    }

    /// The form for the two sides of an equality, which may be decimals of different widths.
    pub fn common(a: &Type, b: &Type) -> Self {
        Self::new(if b.physical() == Physical::I128 { b } else { a })
    }

    pub fn keys(&self, values: Vector) -> Vector {
        if !key::is_own_key(&self.ty) {
            key::keys(&self.ty, &values.flat()).into_owned().into()
        } else if values.base().physical() != self.physical {
            values.flat().widen().into()
        } else {
            values
        }
    }
}

/// The least and greatest value of a vector of integers of up to 64 bits, unless it has only NULLs.
pub fn integer_range(flat: &Flat) -> Option<(i64, i64)> {
    fn range<T: Integer>(mut values: impl Iterator<Item = T>) -> Option<(i64, i64)> {
        let first = values.next()?;
        let (min, max) = values.fold((first, first), |(min, max), value| (min.min(value), max.max(value)));
        Some((min.into(), max.into()))
    }
    match_integers!(flat,
        slots => match flat.nulls() {
            Some(nulls) => range(nulls.valid_indices().map(|row| slots[row])),
            None => range(slots.iter().copied()),
        },
        _ => None
    )
}

pub const MULTIPLIERS: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0xd6e8_feb8_6659_fd93];

/// Scrambles a word, most thoroughly in its high bits. No two words give the same result.
#[inline]
pub fn mix(word: u64) -> u64 {
    let word = word.wrapping_mul(MULTIPLIERS[0]);
    (word ^ word >> 32).wrapping_mul(MULTIPLIERS[1])
}

/// Hashes rows of keys, remembering the work done for each column's dictionary.
#[derive(Clone)]
pub struct Hasher {
    seed: u64,
    /// Whether the columns fit one word together.
    packs: bool,
    known: DictionaryWords,
    /// For each column, the id and the words of its latest dictionary.
    latest: Vec<Option<(u64, Arc<[u64]>)>>,
}

/// The words of dictionaries' entries, for hashers with one seed to share. A dictionary's are worked out once as many
/// rows have used it as it has entries.
#[derive(Clone, Default)]
pub struct DictionaryWords(Arc<Mutex<FxHashMap<u64, Usage>>>);

enum Usage {
    Rows(usize),
    Words(Arc<[u64]>),
}

impl DictionaryWords {
    fn of(&self, dictionary: &Dictionary, rows: usize, seed: u64) -> Option<Arc<[u64]>> {
        /// Each row group of a table has dictionaries of its own.
        const MOST_DICTIONARIES: usize = 256;
        let mut known = self.0.lock();
        if known.len() > MOST_DICTIONARIES {
            known.clear();
        }
        let usage = known.entry(dictionary.id()).or_insert(Usage::Rows(0));
        if let Usage::Rows(seen) = usage {
            *seen += rows;
            if *seen >= dictionary.values().len() {
                *usage = Usage::Words(words(dictionary.values(), seed).into());
            }
        }
        if let Usage::Words(words) = usage { Some(Arc::clone(words)) } else { None }
    }
}

fn bits(physical: Physical) -> u32 {
    match physical {
        Physical::Bool => 1,
        Physical::I32 => 32,
        Physical::I64 | Physical::F64 => 64,
        Physical::I128 | Physical::Bytes => 128,
    }
}

impl Hasher {
    pub fn new(forms: &[KeyForm], seed: u64) -> Self {
        let packs = forms.iter().map(|form| bits(form.physical)).sum::<u32>() <= 64;
        Self { seed: mix(seed), packs, known: DictionaryWords::default(), latest: vec![None; forms.len()] }
    }

    /// A hasher with the seed 0, which shares its work on dictionaries.
    pub fn sharing(forms: &[KeyForm], known: &DictionaryWords) -> Self {
        Self { known: known.clone(), ..Self::new(forms, 0) }
    }

    /// Whether rows without NULLs that have equal hashes are sure to be equal.
    pub fn is_exact(&self) -> bool {
        self.packs
    }

    pub fn hash(&mut self, keys: &[Vector], len: usize) -> Vec<u64> {
        let mut hashes: Option<Vec<u64>> = None;
        for (column, key) in keys.iter().enumerate() {
            let words = self.words(column, key);
            let Some(hashes) = &mut hashes else {
                hashes = Some(words);
                continue;
            };
            let (pairs, width) = (hashes.iter_mut().zip(words), bits(key.base().physical()));
            if self.packs {
                pairs.for_each(|(hash, word)| *hash = *hash << width ^ word);
            } else {
                pairs.for_each(|(hash, word)| *hash = mix(*hash ^ self.seed) ^ word);
            }
        }
        let mut hashes = hashes.unwrap_or_else(|| vec![0; len]);
        hashes.iter_mut().for_each(|hash| *hash = mix(*hash));
        hashes
    }

    fn words(&mut self, column: usize, key: &Vector) -> Vec<u64> {
        match key {
            Vector::Flat(flat) => words(flat, self.seed),
            Vector::Constant { value, len } => vec![words(value, self.seed)[0]; *len],
            Vector::Dictionary { codes, dictionary } => {
                let latest = &mut self.latest[column];
                if latest.as_ref().is_none_or(|(id, _)| *id != dictionary.id()) {
                    *latest = self.known.of(dictionary, codes.len(), self.seed).map(|words| (dictionary.id(), words));
                }
                latest.as_ref().map_or_else(|| words(&key.flat(), self.seed), |(_, words)| gather(words, codes))
            }
        }
    }
}

/// A word for each row: the value itself if it fits, or else its hash.
fn words(flat: &Flat, seed: u64) -> Vec<u64> {
    const NULL: u64 = 0x5bd1_e995_7b7f_4a21;
    let mut words: Vec<u64> = match flat.values() {
        Values::Bool(slots) => slots.iter().map(|&value| value.into()).collect(),
        Values::I32(slots) => slots.iter().map(|&value| (value as u32).into()).collect(),
        Values::I64(slots) => slots.iter().map(|&value| value as u64).collect(),
        Values::F64(slots) => slots.iter().map(|value| value.to_bits()).collect(),
        Values::I128(slots) => slots.iter().map(|&value| fold(value as u128, seed)).collect(),
        Values::Bytes(strings) => (0..strings.len()).map(|row| hash_string(strings, row, seed)).collect(),
    };
    if let Some(nulls) = flat.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| words[row] = NULL ^ seed);
    }
    words
}

#[inline]
fn fold(wide: u128, seed: u64) -> u64 {
    mix((wide >> 64) as u64 ^ seed) ^ wide as u64
}

#[inline]
fn hash_string(strings: &Strings, row: usize, seed: u64) -> u64 {
    let view = strings.view(row);
    if view.is_inline() {
        return fold(view.0, seed);
    }
    strings.prefetch_after(row);
    xxh3_64_with_seed(strings.get(row), seed)
}
