//! Set-returning functions. Each input row is repeated for as long as any of the calls gives rows.

use std::sync::Arc;

use tarn_expr::{Column, Context, Expr, Generator, TableCall};
use tarn_planner::physical::Node;
use tarn_types::interrupt::checkpoint;
use tarn_types::{BATCH_ROWS, Batch, Flat, FlatBuilder, Result, Value, Vector};

use crate::pipeline::{Downstream, Operator};
use crate::project::{project, references};
use crate::query::Query;
use crate::run::run_exprs;

pub async fn run(
    query: &Arc<Query>,
    input: &Node,
    (calls, ordinality): (&[(Vec<Column>, TableCall)], &Option<Column>),
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let defined: Vec<Column> = calls.iter().flat_map(|(columns, _)| columns).chain(ordinality).cloned().collect();
    let passed_on: Vec<Column> =
        wanted.iter().filter(|it| defined.iter().all(|own| own.id != it.id)).cloned().collect();
    let args = calls.iter().flat_map(|(_, call)| &call.args).cloned();
    let exprs: Vec<Expr> = references(&passed_on).into_iter().chain(args).collect();
    let calls: Arc<[TableCall]> = calls.iter().map(|(_, call)| call.clone()).collect();
    let (width, numbers, context) = (passed_on.len(), ordinality.is_some(), Arc::clone(&query.context));
    let downstream = project(query, &[passed_on, defined].concat(), references(wanted), downstream).behind(move || {
        let (calls, context, input) = (Arc::clone(&calls), Arc::clone(&context), Batch::new(Vec::new(), 0));
        Box::new(Unnest { calls, context, width, numbers, running: Vec::new(), input, row: 0, given: 0 })
    });
    run_exprs(query, input, exprs, &downstream).await
}

struct Running {
    generator: Box<dyn Generator>,
    args: Vec<Flat>,
    /// Whether the call has no more rows for the current input row.
    spent: bool,
}

struct Unnest {
    calls: Arc<[TableCall]>,
    context: Arc<Context>,
    /// How many of the input's columns are passed on. The arguments of each call follow them.
    width: usize,
    numbers: bool,
    running: Vec<Running>,
    input: Batch,
    /// The input row being repeated, and how often it has been.
    row: usize,
    given: i64,
}

impl Unnest {
    /// Appends up to `most` rows for the current input row, and tells how many.
    fn fill(&mut self, columns: &mut [Vec<FlatBuilder>], most: usize) -> Result<usize> {
        let mut counts = Vec::with_capacity(columns.len());
        for (call, columns) in self.running.iter_mut().zip(columns.iter_mut()) {
            if self.given == 0 {
                call.generator.start(&call.args, self.row)?;
            }
            let count = if call.spent && self.given > 0 { 0 } else { call.generator.fill(columns, most)? };
            call.spent = count < most;
            counts.push(count);
        }
        let longest = counts.iter().copied().max().unwrap_or(0);
        for (columns, count) in columns.iter_mut().zip(counts) {
            columns.iter_mut().for_each(|column| (count..longest).for_each(|_| column.push(&Value::Null)));
        }
        Ok(longest)
    }
}

impl Operator for Unnest {
    fn push(&mut self, batch: Batch) -> Result<()> {
        (self.input, self.row) = (batch.compact(), 0);
        let mut args = self.input.columns.drain(self.width..).map(Vector::into_flat);
        let start = |call: &TableCall| {
            let generator = (call.function.generator)(call, &self.context)?;
            Ok(Running { generator, args: args.by_ref().take(call.args.len()).collect(), spent: false })
        };
        self.running = self.calls.iter().map(start).collect::<Result<_>>()?;
        Ok(())
    }

    fn pull(&mut self) -> Result<Option<Batch>> {
        if self.row == self.input.len {
            return Ok(None);
        }
        let builders =
            |call: &TableCall| call.fields.iter().map(|field| FlatBuilder::new(field.ty.narrowest())).collect();
        let mut columns: Vec<Vec<FlatBuilder>> = self.calls.iter().map(builders).collect();
        let (mut sources, mut numbers) = (Vec::new(), Vec::<i64>::new());
        while self.row < self.input.len && sources.len() < BATCH_ROWS {
            checkpoint();
            let room = BATCH_ROWS - sources.len();
            let count = self.fill(&mut columns, room)?;
            sources.resize(sources.len() + count, self.row as u32);
            numbers.extend((self.given + 1..).take(count));
            (self.row, self.given) =
                if count < room { (self.row + 1, 0) } else { (self.row, self.given + count as i64) };
        }
        let mut output = self.input.take(&sources);
        output.columns.extend(columns.into_iter().flatten().map(|column| column.finish().into()));
        output.columns.extend(self.numbers.then(|| Flat::from(numbers).into()));
        Ok(Some(output))
    }
}
