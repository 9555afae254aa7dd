//! Strings with few distinct values: one dictionary for the entry, and blocks of integer codes.
//!
//! The dictionary is sorted, with NULL last, so a block's least and greatest codes are its bounds.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tarn_types::{Dictionary, Flat, Result, Vector};

use super::layout::{Reader, Writer, block_rows};
use super::{integers, strings, validity};

/// The engine works once per entry, even for a query that wants few rows, so entries must be far fewer than rows.
fn most_entries(rows: usize) -> usize {
    (rows / 8).clamp(16, 1 << 16)
}

/// If nearly all of this many first rows differ, hashing the rest is unlikely to pay.
const TRIAL_ROWS: usize = 8192;

/// Writes a column of strings, unless it has too many distinct values. Then it writes nothing and returns false.
pub fn encode(values: &Vector, writer: &mut Writer) -> Result<bool> {
    match values {
        Vector::Dictionary { codes, dictionary } => write(codes, dictionary.values(), writer),
        Vector::Constant { value, len } => write(&vec![0; *len], value, writer),
        Vector::Flat(flat) => {
            gather_entries(flat).map_or(Ok(false), |(codes, entries)| write(&codes, &entries, writer))
        }
    }
}

/// A code for each row, and the entries that the codes stand for.
fn gather_entries(flat: &Flat) -> Option<(Vec<u32>, Flat)> {
    let (strings, limit) = (flat.strings(), most_entries(flat.len()));
    let mut null = None;
    let mut short = FxHashMap::<u128, u32>::default();
    let mut long = FxHashMap::<&[u8], u32>::default();
    let mut first_rows = Vec::new();
    let mut codes = Vec::with_capacity(flat.len());
    for row in 0..flat.len() {
        let add = || {
            first_rows.push(row as u32);
            first_rows.len() as u32 - 1
        };
        codes.push(*match strings.view(row) {
            _ if flat.is_null(row) => null.get_or_insert_with(add),
            view if view.is_inline() => short.entry(view.0).or_insert_with(add),
            _ => long.entry(strings.get(row)).or_insert_with(add),
        });
        if first_rows.len() > limit || (row == TRIAL_ROWS && first_rows.len() > TRIAL_ROWS / 10 * 9) {
            return None;
        }
    }
    Some((codes, flat.take(&first_rows)))
}

fn write(codes: &[u32], entries: &Flat, writer: &mut Writer) -> Result<bool> {
    let Some((new_codes, sorted)) = sort_entries(codes, entries) else { return Ok(false) };
    writer.dictionary = strings::write(sorted.strings(), sorted.nulls(), 0..sorted.len(), writer)?;
    let null_code = sorted.nulls().map(|_| sorted.len() as i64 - 1);
    let mut values = Vec::new();
    for rows in block_rows(codes.len()) {
        values.clear();
        values.extend(codes[rows].iter().map(|&code| i64::from(new_codes[code as usize])));
        let mut block = integers::write(&values, writer);
        if let Some(null_code) = null_code {
            block.nulls = values.iter().filter(|&&code| code == null_code).count() as u32;
            block.max = values.iter().fold(0, |max, &code| max.max(if code == null_code { 0 } else { code })).into();
        }
        writer.push(block);
    }
    Ok(true)
}

/// The new code of each entry, and the distinct entries that are in use, in order. `None` if they are too many.
fn sort_entries(codes: &[u32], entries: &Flat) -> Option<(Vec<u32>, Flat)> {
    let mut is_used = vec![false; entries.len()];
    codes.iter().for_each(|&code| is_used[code as usize] = true);
    let mut used: Vec<usize> = (0..entries.len()).filter(|&entry| is_used[entry]).collect();
    if used.len() > most_entries(codes.len()) {
        return None;
    }
    let strings = entries.strings();
    let order = |&a: &usize, &b: &usize| match (entries.is_null(a), entries.is_null(b)) {
        (false, false) => strings.compare(a, strings, b),
        (a, b) => a.cmp(&b),
    };
    used.sort_unstable_by(order);
    let mut new_codes = vec![0; entries.len()];
    let mut distinct = Vec::new();
    for equal in used.chunk_by(|a, b| order(a, b).is_eq()) {
        equal.iter().for_each(|&entry| new_codes[entry] = distinct.len() as u32);
        distinct.push(equal[0] as u32);
    }
    Some((new_codes, entries.take(&distinct)))
}

pub fn open(reader: &Reader) -> Arc<Dictionary> {
    let entries = Flat::from(strings::decode(reader, &reader.dictionary, None));
    Dictionary::new(entries.with_nulls(validity::decode(reader, &reader.dictionary, None)))
}
