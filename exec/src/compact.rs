//! Gathers the sparse output of selective steps into full batches, so that later steps pay their overhead less often.

use std::collections::VecDeque;

use tarn_types::{BATCH_ROWS, Batch, Result};

use crate::pipeline::Operator;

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
