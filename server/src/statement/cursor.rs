//! A place in a statement's rows, which may move back as well as forward.

use std::collections::VecDeque;

use tarn_exec::Reservation;
use tarn_planner::cursor::Motion;
use tarn_types::{Batch, Error, Result, SqlState};

use super::Rows;
use crate::monitor::Running;

/// How much is kept of the rows behind a cursor that says neither SCROLL nor NO SCROLL. PostgreSQL lets most of those
/// go back, but they are also how clients read results that no memory could hold.
const RECENT_BYTES: usize = 8 << 20;

pub struct Cursor {
    pub rows: Rows,
    /// The statement that makes the rows, while the session is free for others.
    pub running: Option<Running>,
    /// The latest batches, each with the number of rows before it.
    kept: VecDeque<(u64, Batch)>,
    /// How many rows have been taken from `rows`.
    read: u64,
    /// The number of the current row. It is 0 before the first, and one more than `read` after the last.
    position: u64,
    /// Absent if the cursor only goes forward.
    history: Option<History>,
}

struct History {
    bytes: usize,
    most_bytes: usize,
    memory: Reservation,
}

impl Cursor {
    /// A cursor that only goes forward.
    pub fn new(rows: Rows) -> Box<Self> {
        Box::new(Self { rows, running: None, kept: VecDeque::new(), read: 0, position: 0, history: None })
    }

    /// A cursor that can go back to any row, or else only to recent ones.
    pub fn scrolling(rows: Rows, to_any_row: bool, memory: Reservation) -> Box<Self> {
        let mut cursor = Self::new(rows);
        cursor.history =
            Some(History { bytes: 0, most_bytes: if to_any_row { usize::MAX } else { RECENT_BYTES }, memory });
        cursor
    }

    pub fn is_on_row(&self) -> bool {
        (1..=self.read).contains(&self.position)
    }

    /// Goes to where a motion's rows begin, and tells how many it takes from there, as [`Self::advance`] counts.
    pub async fn approach(&mut self, motion: Motion) -> Result<i64> {
        let (skipped, taken) = match motion {
            Motion::Over(0) | Motion::Relative(0) => {
                if self.is_on_row() {
                    (-1, 1)
                } else {
                    (0, 0)
                }
            }
            Motion::Over(count) => (0, count),
            Motion::Relative(distance) => (distance - distance.signum(), distance.signum()),
            Motion::Absolute(number @ 0..) => (number - number.signum() - self.position as i64, number.signum()),
            Motion::Absolute(from_end) => self.skip(i64::MAX).await.map(|_| (from_end + 1, -1))?,
        };
        if taken < 0 && self.history.is_none() {
            return Err(forward_only());
        }
        self.skip(skipped).await.map(|_| taken)
    }

    /// Moves over up to `count` rows, and tells how many there were.
    pub async fn skip(&mut self, mut count: i64) -> Result<u64> {
        let wanted = count;
        while self.advance(&mut count).await?.is_some() {}
        Ok(wanted.abs_diff(count))
    }

    /// Moves over some of `count` rows, backward if that is negative, and takes them off it. Gives `None` once there are
    /// no more to move over.
    pub async fn advance(&mut self, count: &mut i64) -> Result<Option<Batch>> {
        let most = count.unsigned_abs() as usize;
        let batch = match *count {
            0 => None,
            1.. => self.forward(most).await?,
            _ => self.backward(most)?,
        };
        Ok(batch.inspect(|batch| *count -= count.signum() * batch.len as i64))
    }

    async fn forward(&mut self, most: usize) -> Result<Option<Batch>> {
        while self.position >= self.read {
            let Some(batch) = self.rows.next().await? else {
                self.position = self.read + 1;
                return Ok(None);
            };
            self.keep(batch)?;
        }
        let (batch, row) = self.locate(self.position)?;
        let len = most.min(batch.len - row);
        let batch = if len == batch.len { batch.clone() } else { batch.slice(row, len) };
        self.position += len as u64;
        Ok(Some(batch))
    }

    fn backward(&mut self, most: usize) -> Result<Option<Batch>> {
        if self.history.is_none() {
            return Err(forward_only());
        }
        let Some(index) = self.position.checked_sub(2) else {
            self.position = 0;
            return Ok(None);
        };
        let (batch, row) = self.locate(index)?;
        let batch = batch.take(&(0..=row as u32).rev().take(most).collect::<Vec<_>>());
        self.position -= batch.len as u64;
        Ok(Some(batch))
    }

    /// The batch that holds the row with this many rows before it, and the row's place in it.
    fn locate(&self, index: u64) -> Result<(&Batch, usize)> {
        let found = self.kept.partition_point(|(before, _)| *before <= index).checked_sub(1);
        let (before, batch) = &self.kept[found.ok_or_else(forward_only)?];
        Ok((batch, (index - before) as usize))
    }

    fn keep(&mut self, batch: Batch) -> Result<()> {
        let size = |batch: &Batch| size_of::<Batch>() + batch.bytes();
        match &mut self.history {
            None => self.kept.clear(),
            Some(History { bytes, most_bytes, memory }) => {
                while *bytes > *most_bytes
                    && let Some((_, oldest)) = self.kept.pop_front()
                {
                    *bytes -= size(&oldest);
                }
                *bytes += size(&batch);
                memory.resize(*bytes)?;
            }
        }
        self.read += batch.len as u64;
        self.kept.push_back((self.read - batch.len as u64, batch));
        Ok(())
    }
}

fn forward_only() -> Error {
    Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, "cursor can only scan forward")
        .hint("Declare it with SCROLL option to enable backward scan.")
}
