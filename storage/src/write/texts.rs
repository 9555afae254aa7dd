//! Spares the Parquet encoder its slowest work on a column of text: hashing each value, and comparing it twice.
//!
//! While a row group has few distinct values, the encoder is given their codes. The statistics are gathered here.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, StringArray, StringViewArray, UInt16Array};
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};
use rustc_hash::FxHashMap;
use tarn_types::BATCH_ROWS;

/// Strings in statistics are cut to this many bytes.
pub(super) const LONGEST_BOUND: usize = 64;
/// The encoder gains only from a dictionary that is shorter than a batch.
const MOST_ENTRIES: usize = BATCH_ROWS / 2;
const MOST_ENTRY_BYTES: usize = 64 << 10;
const RECENT_BITS: u32 = 8;

/// One column of one row group.
pub(super) struct Texts {
    /// `None` once there are too many distinct values.
    dictionary: Option<Dictionary>,
    extremes: Extremes,
    nulls: u64,
}

#[derive(Default)]
struct Dictionary {
    codes: FxHashMap<Box<str>, u16>,
    bytes: usize,
    /// The encoder keeps what it has learnt of the entries for as long as it is given this very array.
    entries: Option<ArrayRef>,
}

/// The least and the greatest value.
#[derive(Default)]
struct Extremes(Option<[String; 2]>);

impl Texts {
    pub fn new() -> Self {
        Self { dictionary: Some(Dictionary::default()), extremes: Extremes::default(), nulls: 0 }
    }

    /// Takes note of some values, and gives them in the form that is quickest to encode.
    pub fn prepare(&mut self, array: &ArrayRef) -> ArrayRef {
        let values = array.as_string_view();
        self.nulls += values.null_count() as u64;
        if values.null_count() == values.len() {
            return Arc::clone(array);
        }
        let coded = self.dictionary.as_mut().and_then(|dictionary| dictionary.encode(values, &mut self.extremes));
        coded.unwrap_or_else(|| {
            self.dictionary = None;
            self.extremes.include_all(values);
            Arc::clone(array)
        })
    }

    pub fn statistics(&self) -> Statistics {
        let Some([min, max]) = &self.extremes.0 else {
            return Statistics::byte_array(None, None, None, Some(self.nulls), false);
        };
        let (below, above) = (&min[..min.floor_char_boundary(LONGEST_BOUND)], rounded_up(max));
        let [low, high] = [below, above.as_str()].map(|bound| Some(ByteArray::from(bound)));
        let statistics = ValueStatistics::new(low, high, None, Some(self.nulls), false);
        Statistics::ByteArray(statistics.with_min_is_exact(below == min).with_max_is_exact(above == *max))
    }
}

/// A short string that is no less than `text`, if there is one.
fn rounded_up(text: &str) -> String {
    if text.len() > LONGEST_BOUND {
        let mut start = text[..text.floor_char_boundary(LONGEST_BOUND)].to_owned();
        while let Some(last) = start.pop() {
            if let Some(next) = (last..=char::MAX).nth(1) {
                start.push(next);
                return start;
            }
        }
    }
    text.to_owned()
}

impl Dictionary {
    /// `None` if the values do not fit.
    fn encode(&mut self, values: &StringViewArray, extremes: &mut Extremes) -> Option<ArrayRef> {
        // Within one array, equal views are equal strings. No view has every bit set.
        let mut recent = [(u128::MAX, 0); 1 << RECENT_BITS];
        let mut codes = vec![0; values.len()];
        for (row, (&view, code)) in values.views().iter().zip(&mut codes).enumerate() {
            if values.is_null(row) {
                continue;
            }
            let hash = (view as u64 ^ ((view >> 64) as u64).rotate_left(23)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let slot = &mut recent[(hash >> (u64::BITS - RECENT_BITS)) as usize];
            if slot.0 != view {
                *slot = (view, self.code(values.value(row), extremes)?);
            }
            *code = slot.1;
        }
        let entries = self.entries.get_or_insert_with(|| {
            let mut entries = vec![""; self.codes.len()];
            self.codes.iter().for_each(|(text, &code)| entries[usize::from(code)] = text);
            Arc::new(StringArray::from(entries))
        });
        let codes = UInt16Array::new(codes.into(), values.nulls().cloned());
        Some(Arc::new(DictionaryArray::try_new(codes, Arc::clone(entries)).ok()?))
    }

    fn code(&mut self, text: &str, extremes: &mut Extremes) -> Option<u16> {
        if let Some(&code) = self.codes.get(text) {
            return Some(code);
        }
        self.bytes += text.len();
        if self.codes.len() == MOST_ENTRIES || self.bytes > MOST_ENTRY_BYTES {
            return None;
        }
        let code = self.codes.len() as u16;
        self.codes.insert(text.into(), code);
        self.entries = None;
        extremes.include(text);
        Some(code)
    }
}

impl Extremes {
    fn include(&mut self, text: &str) {
        let [min, max] = self.0.get_or_insert_with(|| [text.to_owned(), text.to_owned()]);
        if text < min.as_str() {
            text.clone_into(min);
        } else if text > max.as_str() {
            text.clone_into(max);
        }
    }

    /// Most values are seen to lie in between by the four bytes that their views hold.
    fn include_all(&mut self, values: &StringViewArray) {
        let (mut least, mut greatest) = (u32::MAX, 0);
        for (row, &view) in values.views().iter().enumerate() {
            let prefix = ((view >> 32) as u32).swap_bytes();
            if (prefix <= least || prefix >= greatest) && values.is_valid(row) {
                (least, greatest) = (least.min(prefix), greatest.max(prefix));
                self.include(values.value(row));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_bounds_are_the_same_with_few_distinct_values_or_many() {
        for distinct in [1, 300, 5000] {
            let text = |n: usize| format!("{}{}", n * 7919 % distinct, "é".repeat(n * 7919 % distinct % 9));
            let rows: Vec<_> = (0..3 * BATCH_ROWS).map(|n| (n % 5 != 0).then(|| text(n))).collect();
            let mut texts = Texts::new();
            for batch in rows.chunks(500) {
                let array: ArrayRef = Arc::new(batch.iter().map(Option::as_deref).collect::<StringViewArray>());
                let prepared = arrow::compute::cast(&texts.prepare(&array), array.data_type()).unwrap();
                assert!(prepared.as_string_view().iter().eq(array.as_string_view()));
            }
            let (statistics, present) = (texts.statistics(), || rows.iter().flatten().map(String::as_bytes));
            assert_eq!((statistics.min_bytes_opt(), statistics.max_bytes_opt()), (present().min(), present().max()));
            assert_eq!(statistics.null_count_opt(), Some((rows.len() - present().count()) as u64));
        }
    }
}
