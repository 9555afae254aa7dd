//! Subplans whose rows are kept and read again: WITH queries, and the rounds of recursive ones.

use std::sync::Arc;

use tarn_expr::{Column, ColumnId, Expr};
use tarn_planner::physical::{Node, Operator, SharedId};
use tarn_types::{BATCH_ROWS, Batch, Error, Result};

use crate::aggregate::GroupTable;
use crate::collect::{self, Collector, MORSEL_ROWS, Rows};
use crate::keys::KeyForm;
use crate::pipeline::Downstream;
use crate::project::{intern, references};
use crate::query::Query;
use crate::run::{position, run};
use crate::scheduler::TimeSlice;

pub async fn with(
    query: &Arc<Query>,
    id: SharedId,
    (definition, body): (&Node, &Node),
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let rows = collect::rows(query, definition, references(&columns_read(id, body)), "a shared subquery").await?;
    // Reading all of it from disk costs less than what the body would have to spill beside a part.
    let rows = if rows.is_spilled() { rows.evict(query).await? } else { rows };
    query.shared.lock().insert(id, Arc::new(rows));
    let outcome = run(query, body, wanted, downstream).await;
    query.shared.lock().remove(&id);
    outcome
}

/// The columns of a shared subplan that any of its readers in `body` reads.
fn columns_read(id: SharedId, body: &Node) -> Vec<Column> {
    let mut layout = Vec::new();
    for node in body.walk() {
        if let Operator::Shared { id: read, columns } = &node.operator
            && *read == id
        {
            for (column, source) in columns {
                intern(&mut layout, &Column { id: *source, ty: column.ty.clone() });
            }
        }
    }
    layout
}

pub async fn read(
    query: &Query,
    id: SharedId,
    columns: &[(Column, ColumnId)],
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let source = |column: &Column| {
        let (_, source) = columns[position(columns.iter().map(|(column, _)| column), column)?];
        Ok(Expr::column(&Column { id: source, ty: column.ty.clone() }))
    };
    let exprs = wanted.iter().map(source).collect::<Result<_>>()?;
    if id == SharedId::FED {
        return crate::feed::send(query, exprs, downstream).await;
    }
    let found = query.shared.lock().get(&id).cloned();
    let rows = found.ok_or_else(|| Error::internal("a shared subplan is read outside its scope"))?;
    rows.send(query, exprs, MORSEL_ROWS, downstream).await
}

/// Rounds are sent on as they come, so a LIMIT ends a recursion that has no end of its own.
pub async fn recursive(
    query: &Arc<Query>,
    (id, columns): (SharedId, &[Column]),
    (inputs, distinct): (&[(Node, Vec<Column>)], bool),
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    const PURPOSE: &str = "a recursive query";
    let forms = || columns.iter().map(|column| KeyForm::new(&column.ty)).collect::<Vec<_>>();
    let mut seen = distinct.then(|| GroupTable::new(&forms(), query.steps, &query.words));
    let (mut memory, mut slice) = (query.pool.reservation(PURPOSE), TimeSlice::start());
    let mut outbox = Outbox { query, wanted, downstream, rounds: 0, waiting: Vec::new(), waiting_rows: 0 };
    for (input, fed) in inputs[..1].iter().chain(inputs[1..].iter().cycle()) {
        let mut rows = match collect::rows(query, input, references(fed), PURPOSE).await {
            Ok(rows) => rows,
            Err(error) => return outbox.flush().await.and(Err(error)),
        };
        if let Some(seen) = &mut seen {
            let (new, len) = (Collector::new(query, PURPOSE), rows.len());
            for batch in Arc::new(rows).batches(0..len) {
                new.add(0, unseen(&batch?, seen))?;
                memory.resize(seen.bytes())?;
                slice.yield_if_spent().await;
            }
            rows = new.rows(query, Vec::new());
        }
        if rows.len() == 0 {
            break;
        }
        rows.exprs = references(columns);
        let rows = Arc::new(rows);
        query.shared.lock().insert(id, Arc::clone(&rows));
        outbox.add(rows).await?;
        slice.yield_if_spent().await;
    }
    query.shared.lock().remove(&id);
    outbox.flush().await
}

/// Sends the small rounds of a long recursion on together, since each sending leaves some state downstream.
struct Outbox<'a> {
    query: &'a Query,
    wanted: &'a [Column],
    downstream: &'a Downstream,
    rounds: usize,
    waiting: Vec<Arc<Rows>>,
    waiting_rows: usize,
}

impl Outbox<'_> {
    /// At most one round in so many waits, which bounds the work that is done beyond a LIMIT.
    const WAITING_SHARE: usize = 32;

    async fn add(&mut self, round: Arc<Rows>) -> Result<()> {
        if self.waiting_rows + round.len() > BATCH_ROWS {
            self.flush().await?;
        }
        self.rounds += 1;
        self.waiting_rows += round.len();
        self.waiting.push(round);
        let is_due = self.waiting_rows >= BATCH_ROWS || self.waiting.len() > self.rounds / Self::WAITING_SHARE;
        if is_due { self.flush().await } else { Ok(()) }
    }

    async fn flush(&mut self) -> Result<()> {
        self.waiting_rows = 0;
        let rounds = std::mem::take(&mut self.waiting);
        let rows = match &rounds[..] {
            [] => return Ok(()),
            [only] => Arc::clone(only),
            [first, ..] => {
                let batches = rounds.iter().map(|round| round.read(0..round.len())).collect::<Result<Vec<_>>>()?;
                let unpaid = self.query.pool.reservation(first.purpose());
                Arc::new(Rows::held(first.exprs.clone(), vec![Batch::concat(&batches)], unpaid))
            }
        };
        rows.send(self.query, references(self.wanted), MORSEL_ROWS, self.downstream).await
    }
}

/// The first of each row of `batch` that has not been `seen`.
fn unseen(batch: &Batch, seen: &mut GroupTable) -> Batch {
    let known = seen.len() as u32;
    let mut firsts: Vec<(u32, u32)> =
        seen.find_or_add(&batch.columns, batch.len).into_iter().zip(0..).filter(|(group, _)| *group >= known).collect();
    firsts.sort_unstable();
    firsts.dedup_by_key(|(group, _)| *group);
    batch.take(&firsts.into_iter().map(|(_, row)| row).collect::<Vec<_>>())
}
