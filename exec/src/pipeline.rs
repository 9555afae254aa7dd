//! Pipelines: a source, operators and a sink, with one copy of the whole chain per task.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use tarn_types::{Batch, Result};

use crate::compact::Splitter;
use crate::profile::{Profile, Stage, Tally};
use crate::query::Query;
use crate::scheduler::TimeSlice;

/// One task's share of a source.
pub trait Reader: Send {
    /// Claims a morsel and gives its number. The readers of a source claim 0, 1, 2… with no gaps.
    fn next_morsel(&mut self) -> BoxFuture<'_, Result<Option<u64>>>;

    /// The next batch of the claimed morsel. It may be empty, so that each call does a bounded amount of work.
    fn next_batch(&mut self) -> Result<Option<Batch>>;
}

/// One task's copy of a step between source and sink.
pub trait Operator: Send {
    /// Takes a batch with at least one active row. Called only once [`Self::pull`] has given `None`.
    fn push(&mut self, batch: Batch) -> Result<()>;

    /// The next batch that follows from the input so far. It may be empty.
    fn pull(&mut self) -> Result<Option<Batch>>;

    /// Says that the morsel has ended, so that nothing may be held back any longer.
    fn flush(&mut self) {}
}

/// Where a pipeline ends. Several pipelines may feed one sink in turn, numbering their morsels on from each other.
pub trait Sink: Send + Sync {
    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>>;
}

/// One task's end of a sink.
pub trait Writer: Send {
    /// Takes a batch with at least one active row.
    fn write(&mut self, morsel: u64, batch: Batch) -> Result<()>;

    /// Whether the sink wants more. Until it does, the task is suspended.
    fn poll_ready(&mut self, _morsel: u64, _context: &mut Context) -> Poll<()> {
        Poll::Ready(())
    }

    /// Called for every morsel, also one that gave no rows.
    fn end_morsel(&mut self, _morsel: u64) -> Result<()> {
        Ok(())
    }

    /// Hands what the task gathered to the sink.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// An operator that turns each batch into one other.
pub fn map(transform: impl FnMut(Batch) -> Result<Batch> + Send + 'static) -> Box<dyn Operator> {
    struct Map<F>(F, Option<Batch>);

    impl<F: FnMut(Batch) -> Result<Batch> + Send> Operator for Map<F> {
        fn push(&mut self, batch: Batch) -> Result<()> {
            self.1 = Some((self.0)(batch)?);
            Ok(())
        }

        fn pull(&mut self) -> Result<Option<Batch>> {
            Ok(self.1.take())
        }
    }

    Box::new(Map(transform, None))
}

/// The batches of one morsel of an [`Downstream::drain_parts`] source.
pub type Batches = Box<dyn Iterator<Item = Batch> + Send>;

/// As [`Batches`], for a source that reads them as it goes.
pub type TryBatches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

type MakeOperator = Arc<dyn Fn() -> Box<dyn Operator> + Send + Sync>;

/// The rest of a pipeline, seen from a plan node: the operators that its rows will pass through, and the sink.
#[derive(Clone)]
pub struct Downstream {
    /// From the sink backwards.
    operators: Vec<(MakeOperator, Stage)>,
    /// The stage of whatever is put in front next.
    front: Stage,
    sink: (Arc<dyn Sink>, Stage),
    /// The morsels that earlier pipelines gave the sink.
    morsels: Arc<AtomicU64>,
}

impl Downstream {
    pub fn new(query: &Query, sink: Arc<dyn Sink>) -> Self {
        let stage = Stage { owner: Arc::clone(query.meter()), producers: Vec::new() };
        Self { operators: Vec::new(), front: stage.clone(), sink: (sink, stage), morsels: Arc::default() }
    }

    /// The same, for the node that `query` is at to send its rows to.
    pub fn of_node(&self, query: &Query) -> Self {
        let mut same = self.clone();
        same.front.owner = Arc::clone(query.meter());
        same.front.producers.push(Arc::clone(query.meter()));
        same
    }

    /// The same, with one more operator in front.
    pub fn behind(&self, operator: impl Fn() -> Box<dyn Operator> + Send + Sync + 'static) -> Self {
        let mut longer = self.clone();
        longer.operators.push((Arc::new(operator), self.front.clone()));
        longer.front.producers.clear();
        longer
    }

    /// Runs a source to its end, on a task for each of its `readers`.
    pub async fn drain(&self, query: &Query, mut readers: Vec<Box<dyn Reader>>) -> Result<()> {
        let first_morsel = self.morsels.load(Ordering::Relaxed);
        let mut chain = self.clone();
        if !query.steps.full_batches {
            let splitter: (MakeOperator, _) = (Arc::new(Splitter::boxed), self.sink.1.clone());
            let behind_splitters = self.operators.iter().flat_map(|operator| [operator, &splitter]);
            chain.operators = [&splitter].into_iter().chain(behind_splitters).cloned().collect();
        }
        let task = |reader| chain.clone().drive(reader, first_morsel, query.profile.clone());
        let morsels = match readers.len() {
            1 => task(readers.remove(0)).await?,
            _ => {
                let tasks = readers.into_iter().map(|reader| query.scheduler.spawn(task(reader)));
                try_join_all(tasks).await?.into_iter().sum()
            }
        };
        self.morsels.fetch_add(morsels, Ordering::Relaxed);
        Ok(())
    }

    /// Runs a source of `count` morsels that need no I/O. `part` makes the batches of each, on the worker that claims it.
    pub async fn drain_parts(
        &self,
        query: &Query,
        count: usize,
        part: impl Fn(usize) -> Result<Batches> + Send + Sync + 'static,
    ) -> Result<()> {
        self.try_drain_parts(query, count, move |index| Ok(Box::new(part(index)?.map(Ok)))).await
    }

    /// As [`Self::drain_parts`], for batches that may fail one by one.
    pub async fn try_drain_parts(
        &self,
        query: &Query,
        count: usize,
        part: impl Fn(usize) -> Result<TryBatches> + Send + Sync + 'static,
    ) -> Result<()> {
        let source = Arc::new(Parts { count, claimed: AtomicUsize::new(0), part: Box::new(part) });
        let reader = |_| Box::new(PartReader { source: Arc::clone(&source), batches: None }) as Box<dyn Reader>;
        self.drain(query, (0..count.min(query.scheduler.threads())).map(reader).collect()).await
    }

    /// One task's loop. Gives the number of morsels that it ran.
    async fn drive(self, mut reader: Box<dyn Reader>, first_morsel: u64, profile: Profile) -> Result<u64> {
        let mut operators: Vec<_> = self.operators.iter().rev().map(|(make, _)| make()).collect();
        let stages = self.operators.into_iter().rev().map(|(_, stage)| stage);
        let mut tally = Tally::new(&profile, [self.front].into_iter().chain(stages).chain([self.sink.1]));
        let (mut writer, last) = (self.sink.0.writer()?, operators.len() + 1);
        let mut slice = TimeSlice::start();
        let mut morsels = 0;
        while let Some(number) = reader.next_morsel().await? {
            let morsel = first_morsel + number;
            // Stage 0 is the reader, and stage `n` the n-th operator. The stages before `spent` have nothing left.
            let (mut stage, mut spent) = (0, 0);
            loop {
                let output = if stage == 0 { reader.next_batch()? } else { operators[stage - 1].pull()? };
                if output.is_some() || stage == 0 {
                    tally.charge(stage, output.as_ref().map_or(0, Batch::rows));
                }
                match (output, operators.get_mut(stage)) {
                    (Some(batch), _) if batch.rows() == 0 => {}
                    (Some(batch), Some(next)) => {
                        next.push(batch)?;
                        stage += 1;
                    }
                    (Some(batch), None) => {
                        writer.write(morsel, batch)?;
                        tally.charge(last, 0);
                        let ready = |context: &mut Context| writer.poll_ready(morsel, context);
                        if has_to_wait(std::future::poll_fn(ready)).await {
                            tally.resume();
                        }
                    }
                    (None, _) if stage > spent => stage -= 1,
                    (None, Some(next)) => {
                        next.flush();
                        spent += 1;
                        stage = spent;
                    }
                    (None, None) => break,
                }
                if slice.is_spent(tally.now) {
                    // A morsel may take long, and the figures are read meanwhile.
                    tally.settle();
                    slice.yield_now().await;
                    tally.resume();
                }
            }
            writer.end_morsel(morsel)?;
            tally.charge(last, 0);
            tally.settle();
            morsels += 1;
        }
        writer.finish()?;
        tally.charge(last, 0);
        Ok(morsels)
    }
}

/// Awaits `future`, and tells whether that took a suspension.
async fn has_to_wait(mut future: impl Future<Output = ()> + Unpin) -> bool {
    let is_pending = std::future::poll_fn(|context| Poll::Ready(future.poll_unpin(context).is_pending())).await;
    if is_pending {
        future.await;
    }
    is_pending
}

struct Parts {
    count: usize,
    claimed: AtomicUsize,
    part: Box<dyn Fn(usize) -> Result<TryBatches> + Send + Sync>,
}

struct PartReader {
    source: Arc<Parts>,
    batches: Option<TryBatches>,
}

impl Reader for PartReader {
    fn next_morsel(&mut self) -> BoxFuture<'_, Result<Option<u64>>> {
        async {
            let index = self.source.claimed.fetch_add(1, Ordering::Relaxed);
            self.batches = None;
            self.batches = (index < self.source.count).then(|| (self.source.part)(index)).transpose()?;
            Ok(self.batches.as_ref().map(|_| index as u64))
        }
        .boxed()
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.batches.as_mut().and_then(Iterator::next).transpose()
    }
}
