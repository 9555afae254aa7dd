//! Cuts a window's sorted rows into blocks of bounded size.
//!
//! A block is whole partitions, or whole groups of peers of one partition, or a part of one group. So a partition or a
//! group that goes beyond a block is made of whole blocks.

use std::ops::Range;
use std::sync::Arc;

use tarn_types::Result;

use super::Window;
use crate::collect::Rows;
use crate::query::Query;

/// What begins at a row.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Level {
    Row,
    Peers,
    Partition,
}

#[derive(Clone, Copy)]
struct Cut {
    row: usize,
    level: Level,
    /// How many groups of peers begin before it.
    groups: usize,
}

/// Where each block starts, and then where the last one ends.
pub struct Blocks(Vec<Cut>);

impl Blocks {
    /// No block has more than twice `stretch` rows.
    pub async fn new(query: &Query, window: &Arc<Window>, rows: &Arc<Rows>, stretch: usize) -> Result<Self> {
        let (stretches, window, shared) = (rows.ranges(stretch), Arc::clone(window), Arc::clone(rows));
        let count = stretches.len();
        let find = move |number: usize| candidates(&window, &shared, stretches[number].clone());
        let (mut all, mut groups) = (Vec::new(), 0);
        for (cuts, begun) in query.try_map(count, rows.len(), find).await? {
            all.extend(cuts.into_iter().map(|cut| Cut { groups: groups + cut.groups, ..cut }));
            groups += begun;
        }
        all.push(Cut { row: rows.len(), level: Level::Partition, groups });

        let (mut chosen, mut rest) = (Vec::new(), &all[..]);
        while let [first, later @ ..] = rest {
            chosen.push(*first);
            let (mut inner, mut furthest) = (Level::Row, 0);
            for (index, cut) in later.iter().take_while(|cut| cut.row - first.row <= 2 * stretch).enumerate() {
                if inner <= first.level.min(cut.level) {
                    furthest = index;
                }
                inner = inner.max(cut.level);
            }
            rest = &later[furthest..];
        }
        Ok(Self(chosen))
    }

    pub fn len(&self) -> usize {
        self.0.len() - 1
    }

    pub fn rows(&self, blocks: &Range<usize>) -> Range<usize> {
        self.0[blocks.start].row..self.0[blocks.end].row
    }

    /// How many groups of peers begin in some blocks.
    pub fn groups(&self, blocks: &Range<usize>) -> usize {
        self.0[blocks.end].groups - self.0[blocks.start].groups
    }

    /// The blocks that share a partition, or a group of peers, with this one.
    pub fn around(&self, block: usize, level: Level) -> Range<usize> {
        let is_inside = |cut: &&Cut| cut.level < level;
        let (before, after) = self.0.split_at(block + 1);
        block - before.iter().rev().take_while(is_inside).count()
            ..block + 1 + after.iter().take_while(is_inside).count()
    }

    pub fn is_whole_partitions(&self, block: usize) -> bool {
        self.0[block].level.min(self.0[block + 1].level) == Level::Partition
    }
}

/// A stretch's first row, and the first and last at which a partition or a group begins. Also how many groups do.
fn candidates(window: &Window, rows: &Arc<Rows>, stretch: Range<usize>) -> Result<(Vec<Cut>, usize)> {
    let first = stretch.start.saturating_sub(1);
    let (partitions, peers) = window.spans(&rows.read(first..stretch.end)?);
    let mut groups = 0;
    let cut = |row: usize| {
        let level = match (row - first) as u32 {
            own if partitions.starts[own as usize] == own => Level::Partition,
            own if peers.starts[own as usize] == own => Level::Peers,
            _ => Level::Row,
        };
        let cut = Cut { row, level, groups };
        groups += usize::from(level >= Level::Peers);
        cut
    };
    let all: Vec<Cut> = stretch.map(cut).collect();
    let mut cuts = vec![all[0]];
    for level in [Level::Peers, Level::Partition] {
        let mut found = all.iter().filter(|cut| cut.level >= level);
        cuts.extend(found.next().into_iter().chain(found.next_back()));
    }
    cuts.sort_by_key(|cut| cut.row);
    cuts.dedup_by_key(|cut| cut.row);
    Ok((cuts, groups))
}
