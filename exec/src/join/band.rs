//! Range joins. Each build row is an interval, and the intervals of a key are sorted by their starts, so that those which
//! may overlap a probe row's are adjacent. This only narrows the candidates: the residual still tests each pair.
//!
//! Beside each start stands the furthest end so far, which bounds the search from the other side. One long interval
//! would spoil that for all after it, so long ones move to a further layer (Feng et al., Bioinformatics 2019).

use std::ops::Range;

use tarn_expr::{ColumnId, Evaluator};
use tarn_planner::physical::{Band, Bound};
use tarn_types::{Batch, Flat, Result, Type, Values, Vector, gather};

use super::index::{Index, Matches};
use crate::collect::Columns;
use crate::keys::KeyForm;
use crate::memory::Reservation;
use crate::query::Query;
use crate::sort::{Buckets, Key};

/// With fewer rows to a key than this, trying them all is as quick.
const FEWEST_ROWS: usize = 4;
/// An interval is long if it ends after the one that comes so many places later.
const LOOKAHEAD: usize = 8;
const MOST_LAYERS: usize = 8;

/// Turns the values of a bound into integers that never contradict their order.
struct Scale {
    form: KeyForm,
    /// For keys that are strings: some of the build side's, in order.
    marks: Vec<Box<[u8]>>,
}

impl Scale {
    fn new(bound: &Bound, values: &Vector) -> Self {
        const MOST_MARKS: usize = 1 << 16;
        let form = KeyForm::common(&bound.probe.ty, &bound.build.ty);
        let mut marks: Vec<Box<[u8]>> = match form.keys(values.clone()).flat().values() {
            Values::Bytes(keys) => {
                (0..keys.len()).step_by(keys.len() / MOST_MARKS + 1).map(|row| keys.get(row).into()).collect()
            }
            _ => Vec::new(),
        };
        marks.sort_unstable();
        Self { form, marks }
    }

    fn places(&self, values: Vector) -> Flat {
        let keys = self.form.keys(values).into_flat();
        let places: Vec<i64> = match keys.values() {
            Values::Bool(slots) => slots.iter().map(|&key| key.into()).collect(),
            Values::I32(slots) => slots.iter().map(|&key| key.into()).collect(),
            Values::I128(slots) => {
                slots.iter().map(|&key| key.clamp(i64::MIN.into(), i64::MAX.into()) as i64).collect()
            }
            Values::Bytes(strings) => (0..strings.len())
                .map(|row| self.marks.partition_point(|mark| &**mark < strings.get(row)) as i64)
                .collect(),
            Values::I64(_) | Values::F64(_) => return keys,
        };
        Flat::from(places).with_nulls(keys.nulls().cloned())
    }
}

#[derive(Clone, Copy)]
struct Interval {
    /// The first entry of its key in the index.
    group: u32,
    row: u32,
    start: i64,
    end: i64,
}

pub struct Intervals {
    /// For the band's bounds, where it has them.
    scales: [Option<Scale>; 2],
    /// For each layer, and for each entry of the index at which a key begins or ends, where in the arrays below it does.
    layers: Vec<Vec<u32>>,
    starts: Vec<i64>,
    furthest_ends: Vec<i64>,
    rows: Vec<u32>,
    _memory: Reservation,
}

impl Intervals {
    /// Gives nothing if searching would not pay, or if a bound fails for a row that perhaps no pair would reach.
    pub async fn build(
        query: &Query,
        band: &Band,
        (payload, layout): (&Batch, &[ColumnId]),
        index: &Index,
    ) -> Result<Option<Self>> {
        let groups = band.bounds().next().and_then(|_| index.groups());
        // Among many keys, a few have somewhat more rows by chance.
        let pays = |groups: &Vec<Range<u32>>| {
            groups.iter().any(|group| group.len() >= FEWEST_ROWS + groups.len().ilog2() as usize)
        };
        let Some(groups) = groups.filter(pays) else { return Ok(None) };
        let mut memory = query.pool.reservation("a range join");
        memory.grow(payload.len * (3 * size_of::<Interval>()))?;
        let (mut scales, mut places) = ([None, None], Vec::new());
        for (scale, bound) in scales.iter_mut().zip([&band.start, &band.end]) {
            let Some(bound) = bound else { continue };
            let Ok(values) = Evaluator::new(&bound.build, layout, &query.context).evaluate(payload) else {
                return Ok(None);
            };
            places.push(scale.insert(Scale::new(bound, &values)).places(values));
        }
        let (starts, ends) = (&places[0], &places[places.len() - 1]);
        let rows = groups.iter().flat_map(|group| group.clone().map(|entry| (group.start, index.row(entry))));
        let intervals = rows.filter(|&(_, row)| !starts.is_null(row as usize) && !ends.is_null(row as usize));
        let (starts, ends) = (starts.slots::<i64>(), ends.slots::<i64>());
        let intervals =
            intervals.map(|(group, row)| Interval { group, row, start: starts[row as usize], end: ends[row as usize] });
        let mut remaining = sorted(query, intervals.collect()).await?;

        let (layers, starts, furthest_ends, rows) = Default::default();
        let mut built = Self { scales, layers, starts, furthest_ends, rows, _memory: memory };
        while !remaining.is_empty() {
            let long = if built.layers.len() + 1 < MOST_LAYERS { take_long(&mut remaining) } else { Vec::new() };
            built.add_layer(&remaining, &groups);
            remaining = long;
        }
        Ok(Some(built))
    }

    fn add_layer(&mut self, intervals: &[Interval], groups: &[Range<u32>]) {
        let mut places = vec![0; groups.last().map_or(0, |group| group.end as usize) + 1];
        let mut intervals = intervals.iter().peekable();
        for group in groups {
            places[group.start as usize] = self.rows.len() as u32;
            let mut furthest = i64::MIN;
            while let Some(interval) = intervals.next_if(|interval| interval.group == group.start) {
                furthest = furthest.max(interval.end);
                self.starts.push(interval.start);
                self.furthest_ends.push(furthest);
                self.rows.push(interval.row);
            }
            places[group.end as usize] = self.rows.len() as u32;
        }
        self.layers.push(places);
    }

    pub fn rows(&self, entries: &[u32]) -> Vec<u32> {
        gather(&self.rows, entries)
    }

    /// Of the index's `matches`, those that are within the probe rows' `bounds`. One that is `None` rules nothing out.
    pub fn narrow(&self, matches: &Matches, mut bounds: impl Iterator<Item = Option<Vector>>) -> Matches {
        let [highs, lows] = self.scales.each_ref().map(|scale| Some(scale.as_ref()?.places(bounds.next()??)));
        let is_null = |row| highs.iter().chain(&lows).any(|places| places.is_null(row));
        let has_nulls = highs.iter().chain(&lows).any(|places| places.nulls().is_some());
        let [highs, lows] = [&highs, &lows].map(|places| places.as_ref().map(Flat::slots::<i64>));
        let mut narrowed = Matches::default();
        for layer in &self.layers {
            for (index, &row) in
                matches.rows.iter().enumerate().filter(|(_, row)| !has_nulls || !is_null(**row as usize))
            {
                let entries = matches.entries(index);
                let (first, last) = (layer[entries.start as usize] as usize, layer[entries.end as usize] as usize);
                let (high, low) =
                    (highs.map_or(i64::MAX, |it| it[row as usize]), lows.map_or(i64::MIN, |it| it[row as usize]));
                let end = first + self.starts[first..last].partition_point(|&start| start <= high);
                let start = first + count_below(&self.furthest_ends[first..end], low);
                if start < end {
                    narrowed.rows.push(row);
                    narrowed.starts.push(start as u32);
                    narrowed.ends.push(end as u32);
                }
            }
        }
        if self.layers.len() == 1 && narrowed.starts.iter().zip(&narrowed.ends).all(|(start, end)| start + 1 == *end) {
            narrowed.ends.clear();
        }
        narrowed
    }
}

/// How many of some ascending values are below `limit`. Often that is all but the last.
#[inline]
fn count_below(values: &[i64], limit: i64) -> usize {
    match values {
        [.., before, last] if *before < limit => values.len() - usize::from(*last >= limit),
        _ => values.partition_point(|&value| value < limit),
    }
}

/// By key, then by start.
async fn sorted(query: &Query, intervals: Vec<Interval>) -> Result<Vec<Interval>> {
    let column = |field: fn(&Interval) -> i64| Flat::from(intervals.iter().map(field).collect::<Vec<_>>()).into();
    let batch = Batch::new(vec![column(|it| it.group.into()), column(|it| it.start)], intervals.len());
    let key = |column| Key { column, form: KeyForm::new(&Type::Int8), descending: false, nulls_first: false };
    let rows = Columns { batch, memory: query.pool.reservation("a range join") };
    let buckets = Buckets::new(query, rows, &[key(0), key(1)], 2, 0).await?;
    let order = query.map(buckets.count, intervals.len(), move |bucket| buckets.sort(bucket)).await?;
    Ok(gather(&intervals, &order.concat()))
}

/// Takes out intervals until none ends after the one of its key that is [`LOOKAHEAD`] places later.
fn take_long(intervals: &mut Vec<Interval>) -> Vec<Interval> {
    let (mut kept, mut long): (Vec<Interval>, Vec<Interval>) = Default::default();
    for &interval in intervals.iter().rev() {
        let later = kept.len().checked_sub(LOOKAHEAD).map(|place| kept[place]);
        let is_long = later.is_some_and(|later| later.group == interval.group && later.end < interval.end);
        if is_long { long.push(interval) } else { kept.push(interval) }
    }
    kept.reverse();
    long.reverse();
    *intervals = kept;
    long
}
