//! The finished build side: its columns, its index, and which of its rows have found a match.

use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use tarn_expr::not_distinct;
use tarn_planner::physical::{JoinKind, NullKeys};
use tarn_types::buffer::NullBuffer;
use tarn_types::{Batch, Dictionary, Flat, Physical, Result, Value, Vector, gather, positions};

use super::band::Intervals;
use super::codes::Coder;
use super::index::{Index, Matches};
use super::shape::{Shape, Source};
use crate::collect::Columns;
use crate::keys::KeyForm;
use crate::memory::Reservation;
use crate::query::Query;
use crate::radix::zeroed;

/// What a row has found so far. Over several pairs, the greatest counts.
pub const UNMATCHED: u8 = 0;
pub const UNKNOWN: u8 = 1;
pub const MATCHED: u8 = 2;

/// The value of a mark join's column for rows with these outcomes.
pub fn marks(outcomes: &[u8]) -> Vector {
    let known: NullBuffer = outcomes.iter().map(|&outcome| outcome != UNKNOWN).collect();
    Flat::from(outcomes.iter().map(|&outcome| u8::from(outcome == MATCHED)).collect::<Vec<_>>())
        .with_nulls(Some(known))
        .into()
}

/// The positions of the `outcomes` that are `wanted`.
pub fn rows_with(outcomes: &[u8], wanted: u8) -> Vec<u32> {
    positions::from_flags(&outcomes.iter().map(|&outcome| u8::from(outcome == wanted)).collect::<Vec<_>>())
}

/// One column of the build side, in the form that is cheapest to pass on.
enum Payload {
    Gathered(Vector),
    /// Strings and grouping keys stay where they are, and rows go out as codes into them.
    Referenced(std::sync::Arc<Dictionary>),
    /// The column of a build side with one row.
    Constant(Flat),
}

pub struct Table {
    len: usize,
    payload: Vec<Payload>,
    pub forms: Vec<KeyForm>,
    pub coder: Coder,
    /// Kept only if the coder is not exact.
    keys: Vec<Vector>,
    pub index: Index,
    /// If present, the entries that a probe finds are its, not the index's.
    pub intervals: Option<Intervals>,
    /// For the key of an `IN` that has rows: whether it is ever NULL here.
    pub null_aware: Option<bool>,
    /// By build row, if the join tracks them.
    pub outcomes: Vec<AtomicU8>,
    _memory: Reservation,
}

impl Table {
    pub async fn build(
        query: &Query,
        shape: &Shape,
        Columns { batch, mut memory }: Columns,
        (forms, nulls): (Vec<KeyForm>, Vec<NullKeys>),
        keys: Vec<Vector>,
    ) -> Result<Self> {
        let len = batch.len;
        let null_aware = (nulls == [NullKeys::Unknown] && len > 0).then(|| keys[0].flat().nulls().is_some());
        let (mut coder, dense) = Coder::choose(&forms, &nulls, &keys, len, query.steps.dense_joins || keys.is_empty());
        let keys = Batch::new(keys, len);
        let mut index = Index::build(query, &keys, &coder, dense, &mut memory).await?;
        // A probe confirms only the first entry of a code, so different keys must not share one.
        let mut seed = 0;
        while !coder.is_exact() && has_collision(&index, &keys.columns) {
            seed += 1;
            coder = Coder::hashed(&forms, &nulls, seed);
            index = Index::build(query, &keys, &coder, None, &mut memory).await?;
        }
        let payload = batch.columns.into_iter().zip(&shape.grouped).map(|(column, &is_grouped)| match column {
            _ if len == 1 => Payload::Constant(column.into_flat()),
            _ if is_grouped => Payload::Referenced(Dictionary::new(column.into_flat())),
            Vector::Flat(flat) if flat.physical() == Physical::Bytes => Payload::Referenced(Dictionary::new(flat)),
            other => Payload::Gathered(other),
        });
        Ok(Self {
            len,
            payload: payload.collect(),
            forms,
            keys: if coder.is_exact() { Vec::new() } else { keys.columns },
            coder,
            index,
            intervals: None,
            null_aware,
            outcomes: zeroed(if shape.tracks_build() { len } else { 0 }),
            _memory: memory,
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The entries whose keys equal those of each probe row.
    pub fn find(&self, coder: &mut Coder, keys: &[Vector], len: usize) -> Matches {
        let matches = self.index.find(&coder.codes(keys, len));
        if coder.is_exact() {
            return matches;
        }
        let confirmed = equal_pairs(keys, &matches.rows, &self.keys, &self.index.rows(matches.starts.clone()));
        if confirmed.len() == matches.rows.len() {
            return matches;
        }
        let keep = |list: &[u32]| if list.is_empty() { Vec::new() } else { gather(list, &confirmed) };
        Matches { rows: keep(&matches.rows), starts: keep(&matches.starts), ends: keep(&matches.ends) }
    }

    /// Turns entries into build rows.
    pub fn rows(&self, entries: Vec<u32>) -> Vec<u32> {
        match &self.intervals {
            Some(intervals) => intervals.rows(&entries),
            None => self.index.rows(entries),
        }
    }

    pub fn column(&self, index: usize, rows: &[u32]) -> Vector {
        match &self.payload[index] {
            Payload::Gathered(vector) => vector.take(rows),
            Payload::Referenced(dictionary) => {
                Vector::Dictionary { codes: rows.to_vec().into(), dictionary: dictionary.clone() }
            }
            Payload::Constant(value) => Vector::Constant { value: value.clone(), len: rows.len() },
        }
    }

    /// A column for `len` probe rows that have no match.
    pub fn nulls(&self, index: usize, len: usize) -> Vector {
        Vector::constant(&Value::Null, self.column(index, &[]).base().physical(), len)
    }

    /// Those of some build rows that come out once the probe has ended.
    pub fn leftovers(&self, shape: &Shape, range: Range<usize>) -> Batch {
        let outcomes: Vec<u8> = self.outcomes[range.clone()].iter().map(|outcome| outcome.load(Relaxed)).collect();
        let mut rows = match shape.kind {
            JoinKind::Mark { .. } => (0..range.len() as u32).collect(),
            JoinKind::Semi(_) => rows_with(&outcomes, MATCHED),
            _ => rows_with(&outcomes, UNMATCHED),
        };
        rows.iter_mut().for_each(|row| *row += range.start as u32);
        let column = |source: &Source| match source {
            Source::Probe(_, column) => Vector::constant(&Value::Null, column.ty.narrowest(), rows.len()),
            Source::Build(index) => self.column(*index, &rows),
            Source::Mark => marks(&outcomes),
        };
        Batch::new(shape.output.iter().map(column).collect(), rows.len())
    }
}

/// Which pairs of rows have the same keys.
fn equal_pairs(left: &[Vector], left_rows: &[u32], right: &[Vector], right_rows: &[u32]) -> Vec<u32> {
    let mut equal = vec![1; left_rows.len()];
    for (left, right) in left.iter().zip(right) {
        let same = not_distinct(&left.take(left_rows).flat(), &right.take(right_rows).flat());
        equal.iter_mut().zip(same).for_each(|(equal, same)| *equal &= same);
    }
    positions::from_flags(&equal)
}

fn has_collision(index: &Index, keys: &[Vector]) -> bool {
    index.repeats().chunks(tarn_types::BATCH_ROWS).any(|entries| {
        let before = index.rows(entries.iter().map(|entry| entry - 1).collect());
        equal_pairs(keys, &index.rows(entries.to_vec()), keys, &before).len() < entries.len()
    })
}
