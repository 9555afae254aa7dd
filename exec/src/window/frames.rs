//! Works out each row's frame.

use std::cmp::Ordering;
use std::ops::Range;

use tarn_expr::{Bound, Exclusion, Expr, Frame, Spans};
use tarn_types::interrupt::checkpoint;
use tarn_types::{Flat, Result, Value, match_values};

use crate::keys::KeyForm;
use crate::sort::Key;

pub fn is_zero(offset: &Expr) -> bool {
    offset.as_literal() == Some(&Value::I64(0))
}

/// A [`Bound`] whose expressions have been evaluated for each row.
enum Edge {
    Partition,
    Peers,
    Rows(Flat),
    Groups(Flat),
    Range { keys: Flat, limits: Flat, descending: bool },
}

impl Edge {
    fn new(bound: &Bound, order: Option<&Key>, evaluate: &dyn Fn(&Expr) -> Result<Flat>) -> Result<Self> {
        Ok(match (bound, order) {
            (Bound::Unbounded, _) => Self::Partition,
            (Bound::Rows(offset), _) => Self::Rows(evaluate(offset)?),
            (Bound::Groups(offset), _) if is_zero(offset) => Self::Peers,
            (Bound::Groups(offset), _) => Self::Groups(evaluate(offset)?),
            (Bound::Range { .. }, None) => Self::Peers,
            (Bound::Range { key, limit }, Some(order)) => {
                let form = KeyForm::common(&key.ty, &limit.ty);
                let keys = |expr| evaluate(expr).map(|values| form.keys(values.into()).into_flat());
                Self::Range { keys: keys(key)?, limits: keys(limit)?, descending: order.descending }
            }
        })
    }
}

pub struct Framing<'a> {
    start: Edge,
    end: Edge,
    exclusion: Exclusion,
    partitions: &'a Spans,
    peers: &'a Spans,
}

impl<'a> Framing<'a> {
    pub fn new(
        frame: &Frame,
        partitions: &'a Spans,
        peers: &'a Spans,
        order: Option<&Key>,
        evaluate: &dyn Fn(&Expr) -> Result<Flat>,
    ) -> Result<Self> {
        let (start, end) = (Edge::new(&frame.start, order, evaluate)?, Edge::new(&frame.end, order, evaluate)?);
        Ok(Self { start, end, exclusion: frame.exclusion, partitions, peers })
    }

    /// The pieces that the exclusion leaves of each frame.
    pub fn frames(&self) -> Vec<Spans> {
        let (starts, mut ends) = (self.positions(&self.start, false), self.positions(&self.end, true));
        ends.iter_mut().zip(&starts).for_each(|(end, &start)| *end = start.max(*end));
        let whole = Spans { starts, ends };
        let rows = 0..whole.starts.len() as u32;
        let own = || Spans { starts: rows.clone().collect(), ends: rows.clone().map(|row| row + 1).collect() };
        let clamp = |positions: &[u32]| {
            whole.iter().zip(positions).map(|(frame, at)| *at.min(&frame.end).max(&frame.start)).collect()
        };
        let before = |excluded: &Spans| Spans { starts: whole.starts.clone(), ends: clamp(&excluded.starts) };
        let after = |excluded: &Spans| Spans { starts: clamp(&excluded.ends), ends: whole.ends.clone() };
        match self.exclusion {
            Exclusion::NoOthers => vec![whole],
            Exclusion::CurrentRow => vec![before(&own()), after(&own())],
            Exclusion::Group => vec![before(self.peers), after(self.peers)],
            Exclusion::Ties => {
                vec![
                    before(self.peers),
                    Spans { starts: clamp(&own().starts), ends: clamp(&own().ends) },
                    after(self.peers),
                ]
            }
        }
    }

    /// Whether an offset takes any of `rows` to the start of all the rows, and to their end. It may lead further.
    pub fn offsets_at_ends(&self, rows: &Range<usize>) -> [bool; 2] {
        let (mut reached, len) = ([false; 2], self.peers.starts.len() as u32);
        for (bound, is_end) in [(&self.start, false), (&self.end, true)] {
            match bound {
                Edge::Partition | Edge::Peers => {}
                Edge::Rows(offsets) if offsets.slots::<i64>()[rows.clone()].iter().all(|&offset| offset == 0) => {}
                _ => {
                    let positions = &self.positions(bound, is_end)[rows.clone()];
                    reached = [reached[0] || positions.contains(&0), reached[1] || positions.contains(&len)];
                }
            }
        }
        reached
    }

    /// Where a bound is for each row. An end is the position after the frame's last row.
    fn positions(&self, bound: &Edge, is_end: bool) -> Vec<u32> {
        checkpoint();
        let edge = |spans: &Spans| if is_end { spans.ends.clone() } else { spans.starts.clone() };
        let within_partitions = |position: &dyn Fn(usize) -> i64| {
            let rows = self.partitions.iter().enumerate();
            rows.map(|(row, partition)| position(row).clamp(partition.start.into(), partition.end.into()) as u32)
                .collect()
        };
        let shifted = |index: usize, offset: i64| (index as i64 + i64::from(is_end)).saturating_add(offset);
        match bound {
            Edge::Partition => edge(self.partitions),
            Edge::Peers => edge(self.peers),
            Edge::Rows(offsets) => {
                let offsets: &[i64] = offsets.slots();
                within_partitions(&|row| shifted(row, offsets[row]))
            }
            Edge::Groups(offsets) => {
                let offsets: &[i64] = offsets.slots();
                let mut starts = self.peers.starts.clone();
                starts.dedup();
                let groups = starts.len() as i64;
                starts.push(self.peers.starts.len() as u32);
                let group = |row: usize| starts.partition_point(|&start| start as usize <= row) - 1;
                within_partitions(&|row| starts[shifted(group(row), offsets[row]).clamp(0, groups) as usize].into())
            }
            Edge::Range { keys, limits, descending } => {
                fn fixed<'a, T: PartialOrd>(keys: &'a [T], limits: &'a [T]) -> impl Fn(usize, usize) -> Ordering + 'a {
                    |key, limit| keys[key].partial_cmp(&limits[limit]).unwrap_or(Ordering::Equal)
                }
                let search = |compare: &dyn Fn(usize, usize) -> Ordering| {
                    let order =
                        |key, limit| if *descending { compare(key, limit).reverse() } else { compare(key, limit) };
                    self.search(edge(self.peers), keys, |key, limit| {
                        order(key, limit).is_lt() || (is_end && order(key, limit).is_eq())
                    })
                };
                match_values!(keys.values(),
                    slots => search(&fixed(slots, limits.slots())),
                    strings => search(&|key, limit| strings.compare(key, limits.strings(), limit)),
                )
            }
        }
    }

    /// Moves the position of each row whose key is not NULL to the first row that is not `before` that row's limit.
    fn search(&self, mut positions: Vec<u32>, keys: &Flat, before: impl Fn(usize, usize) -> bool) -> Vec<u32> {
        for (row, partition) in self.partitions.iter().enumerate().filter(|(row, _)| !keys.is_null(*row)) {
            let (mut low, mut high) = (partition.start as usize, partition.end as usize);
            while low < high {
                // The NULLs are all at one end of the partition, and so on one side of this row.
                let middle = low.midpoint(high);
                if if keys.is_null(middle) { middle < row } else { before(middle, row) } {
                    low = middle + 1
                } else {
                    high = middle
                }
            }
            positions[row] = low as u32;
        }
        positions
    }
}
