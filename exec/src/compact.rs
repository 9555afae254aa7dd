//! Operators that change only how many rows a batch has.

use std::collections::VecDeque;

use tarn_types::{BATCH_ROWS, Batch, Result};

use crate::pipeline::Operator;

/// Gathers the sparse output of selective steps into full batches, so that later steps pay their overhead less often.
#[derive(Default)]
pub struct Compactor {
    held: Vec<Batch>,
    held_rows: usize,
    ready: VecDeque<Batch>,
}

impl Compactor {
    /// A batch with so many rows is not worth copying.
    const ENOUGH_ROWS: usize = BATCH_ROWS / 8;

    pub fn boxed() -> Box<dyn Operator> {
        Box::<Self>::default()
    }
}

impl Operator for Compactor {
    fn push(&mut self, batch: Batch) -> Result<()> {
        if batch.rows() >= Self::ENOUGH_ROWS {
            self.flush();
            self.ready.push_back(batch);
            return Ok(());
        }
        self.held_rows += batch.rows();
        self.held.push(batch.compact());
        if self.held_rows > BATCH_ROWS - Self::ENOUGH_ROWS {
            self.flush();
        }
        Ok(())
    }

    fn pull(&mut self) -> Result<Option<Batch>> {
        Ok(self.ready.pop_front())
    }

    fn flush(&mut self) {
        if !self.held.is_empty() {
            self.ready.push_back(Batch::concat(&self.held));
            self.held.clear();
            self.held_rows = 0;
        }
    }
}

/// Cuts batches into tiny ones, for when full batches are switched off.
#[derive(Default)]
pub struct Splitter(VecDeque<Batch>);

impl Splitter {
    const ROWS: usize = 3;

    pub fn boxed() -> Box<dyn Operator> {
        Box::<Self>::default()
    }
}

impl Operator for Splitter {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let batch = batch.compact();
        self.0.extend(
            (0..batch.len).step_by(Self::ROWS).map(|start| batch.slice(start, Self::ROWS.min(batch.len - start))),
        );
        Ok(())
    }

    fn pull(&mut self) -> Result<Option<Batch>> {
        Ok(self.0.pop_front())
    }
}
