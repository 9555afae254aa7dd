//! What a build side tells the probe side's scans: its keys' range, and an exact bitmap or a Bloom filter of them.

use std::cmp::Ordering;
use std::sync::Arc;

use tarn_expr::CompareOp;
use tarn_types::{Bounds, Flat, Physical, Result, Type, Value, Vector, key};

use crate::keys::{Hasher, Integer, KeyForm, integer_range, match_integers};
use crate::memory::Reservation;
use crate::scan::may_compare;

enum Set {
    /// A bit for each integer from `min` on, then at least one that is clear, for all the others.
    Bitmap { min: i64, words: Vec<u64> },
    /// Each key sets four bits of one word.
    Bloom { words: Vec<u64> },
}

pub struct JoinFilter {
    form: KeyForm,
    range: Option<(i64, i64)>,
    /// The least and the greatest key, if they are text.
    texts: Option<[Value; 2]>,
    set: Set,
    _memory: Reservation,
}

fn text_range(keys: &Flat) -> Option<[Value; 2]> {
    let mut texts = (0..keys.len()).filter(|&row| !keys.is_null(row)).map(|row| keys.strings().get(row));
    let first = texts.next()?;
    let extremes = texts.fold([first, first], |[min, max], text| [min.min(text), max.max(text)]);
    Some(extremes.map(|text| Value::Bytes(text.into())))
}

/// What must be known of all the keys before their filter can be laid out.
#[derive(Default)]
pub struct Extent {
    rows: usize,
    range: Option<(i64, i64)>,
    texts: Option<[Value; 2]>,
    pub has_null: bool,
}

impl Extent {
    pub fn add(&mut self, form: &KeyForm, keys: &Vector) {
        let flat = keys.flat();
        self.rows += flat.len();
        self.has_null |= flat.nulls().is_some();
        let ranges = self.range.into_iter().chain(integer_range(&flat));
        self.range = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let texts = matches!(form.ty, Type::Text | Type::Varchar(_)).then(|| text_range(&flat)).flatten();
        let is_less = |a: &Value, b: &Value| a.compare(b).is_some_and(Ordering::is_lt);
        self.texts = self.texts.take().into_iter().chain(texts).reduce(|[min, max], [low, high]| {
            [if is_less(&low, &min) { low } else { min }, if is_less(&max, &high) { high } else { max }]
        });
    }

    /// The least key and the number of words, if a bitmap suits the keys.
    fn bitmap(&self) -> Option<(i64, usize)> {
        let rows = self.rows as u64;
        // A bitmap is exact, needs no hashing and can rule out whole blocks, so it may be far larger than a Bloom filter.
        let most_bits = (rows * 64).max((rows << 18).min(1 << 27));
        let (min, max) = self.range.filter(|&(min, max)| max.abs_diff(min) < most_bits)?;
        Some((min, (max.abs_diff(min) as usize + 1) / 64 + 1))
    }

    fn bloom_words(&self) -> usize {
        self.rows / 4 + 1
    }
}

fn bloom_bits(hash: u64) -> u64 {
    1 << (hash >> 8 & 63) | 1 << (hash >> 14 & 63) | 1 << (hash >> 20 & 63) | 1 << (hash >> 26 & 63)
}

fn bloom_word(hash: u64, words: usize) -> usize {
    (((hash >> 32) * words as u64) >> 32) as usize
}

impl JoinFilter {
    /// Takes no more than `room` for a bitmap.
    pub fn new(form: KeyForm, keys: &Vector, room: usize, memory: Reservation) -> Result<Self> {
        let mut extent = Extent::default();
        extent.add(&form, keys);
        let mut filter = Self::empty(form, extent, room, memory)?;
        filter.add(keys);
        Ok(filter)
    }

    /// A filter with no keys yet, if one fits in `room`.
    pub fn within(form: KeyForm, extent: Extent, room: usize, memory: Reservation) -> Result<Option<Self>> {
        let words = extent.bitmap().map_or(usize::MAX, |(_, words)| words).min(extent.bloom_words());
        (words * 8 <= room).then(|| Self::empty(form, extent, room, memory)).transpose()
    }

    fn empty(form: KeyForm, extent: Extent, room: usize, mut memory: Reservation) -> Result<Self> {
        let bitmap = extent.bitmap().filter(|&(_, words)| words <= extent.bloom_words().max(room / 8));
        let len = bitmap.map_or(extent.bloom_words(), |(_, words)| words);
        memory.grow(len * 8)?;
        let set = match bitmap {
            Some((min, _)) => Set::Bitmap { min, words: vec![0; len] },
            None => Set::Bloom { words: vec![0; len] },
        };
        let range = extent.range.filter(|_| key::is_own_key(&form.ty));
        Ok(Self { texts: extent.texts, range, form, set, _memory: memory })
    }

    /// Takes keys that its [`Extent`] has seen.
    pub fn add(&mut self, keys: &Vector) {
        match &mut self.set {
            Set::Bitmap { min, words } => {
                let flat = keys.flat();
                let valid = flat.valid_rows().map(|rows| flat.take(&rows));
                match_integers!(valid.as_ref().unwrap_or(&flat), slots => set_bits(words, slots, *min), _ => ());
            }
            Set::Bloom { words } => {
                let len = words.len();
                for hash in
                    Hasher::new(std::slice::from_ref(&self.form), 0).hash(std::slice::from_ref(keys), keys.len())
                {
                    words[bloom_word(hash, len)] |= bloom_bits(hash);
                }
            }
        }
    }

    /// Whether a column of this type can be tested. A decimal wider than the keys cannot.
    pub fn applies_to(&self, ty: &Type) -> bool {
        key::physical(ty) == self.form.physical
    }

    /// False only if no value within `bounds` is a key.
    pub fn may_pass(&self, bounds: &Bounds) -> bool {
        /// The widest stretch of the bitmap that is searched for a key.
        const LONGEST_SEARCH: usize = 1 << 12;
        let Some((min, max)) = self.range else { return bounds.may_have_values && self.may_have_text(bounds) };
        let bound = |value: &Option<Value>| {
            value.as_ref().and_then(Value::as_integer).and_then(|value| i64::try_from(value).ok())
        };
        let (low, high) =
            (bound(&bounds.min).map_or(min, |low| low.max(min)), bound(&bounds.max).map_or(max, |high| high.min(max)));
        if low > high || !bounds.may_have_values {
            return false;
        }
        let Set::Bitmap { words, .. } = &self.set else { return true };
        let words = &words[low.abs_diff(min) as usize / 64..=high.abs_diff(min) as usize / 64];
        words.len() > LONGEST_SEARCH || words.iter().any(|&word| word != 0)
    }

    fn may_have_text(&self, bounds: &Bounds) -> bool {
        let (Some([min, max]), Set::Bloom { words }) = (&self.texts, &self.set) else { return true };
        // As in a partition, where the one value can be looked up.
        if let Some(only) = bounds.min.as_ref().filter(|_| bounds.min == bounds.max) {
            let only = Vector::from(Flat::from_value(only, Physical::Bytes));
            let hash = Hasher::new(std::slice::from_ref(&self.form), 0).hash(std::slice::from_ref(&only), 1)[0];
            return words[bloom_word(hash, words.len())] & bloom_bits(hash) == bloom_bits(hash);
        }
        may_compare(bounds, CompareOp::GreaterEq, min) && may_compare(bounds, CompareOp::LessEq, max)
    }

    pub fn probe(self: &Arc<Self>) -> FilterProbe {
        FilterProbe { hasher: Hasher::new(std::slice::from_ref(&self.form), 0), filter: Arc::clone(self) }
    }
}

fn set_bits<T: Integer>(words: &mut [u64], keys: &[T], min: i64) {
    for offset in keys.iter().map(|&key| key.into().abs_diff(min)) {
        words[(offset / 64) as usize] |= 1 << (offset % 64);
    }
}

/// One task's use of a [`JoinFilter`].
pub struct FilterProbe {
    filter: Arc<JoinFilter>,
    hasher: Hasher,
}

impl FilterProbe {
    /// The rows that may be among the keys. A NULL may pass or not, since the join drops it either way.
    pub fn passing_rows(&mut self, values: &Vector) -> Vec<u32> {
        let keys = self.filter.form.keys(values.clone());
        let flags: Vec<u8> = match &self.filter.set {
            Set::Bitmap { min, words } => test_bits(words, &keys.flat(), *min),
            Set::Bloom { words } => {
                let hashes = self.hasher.hash(&[keys], values.len());
                hashes
                    .into_iter()
                    .map(|hash| u8::from(bloom_bits(hash) & !words[bloom_word(hash, words.len())] == 0))
                    .collect()
            }
        };
        tarn_types::positions::from_flags(&flags)
    }
}

fn test_bits(words: &[u64], keys: &Flat, min: i64) -> Vec<u8> {
    fn test<T: Integer>(words: &[u64], keys: &[T], min: i64) -> Vec<u8> {
        let Some(last) = (words.len() as u64 * 64).checked_sub(1) else { return Vec::new() };
        let test = |&key: &T| {
            let offset = last.min(key.into().wrapping_sub(min) as u64);
            // SAFETY: `offset` is at most `last`, the number of the last bit in `words`.
            (unsafe { words.get_unchecked((offset / 64) as usize) } >> (offset % 64) & 1) as u8
        };
        keys.iter().map(test).collect()
    }
    match_integers!(keys, slots => test(words, slots, min), _ => vec![1; keys.len()])
}
