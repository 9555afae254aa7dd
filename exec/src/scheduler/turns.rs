//! Whose task runs next: stride scheduling, first among warehouses and then among the queries of one.
//!
//! Each has a *pass*, which rises with the time that it has had, and the lowest pass goes first. A warehouse's rises in
//! inverse proportion to its weight. A query's rises the faster the more it has had, so short queries overtake long
//! ones, and none is starved. One that comes back after a pause starts from a *clock*, and so has saved nothing up.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use rustc_hash::FxHashMap;

/// Each time that a query has run for this long, its time costs once more.
const AGEING: Duration = Duration::from_millis(25);
const HIGHEST_COST: u128 = 32;
/// How far a new query starts ahead of those that have been running.
const HEAD_START: Duration = Duration::from_millis(20);

pub type QueryId = u64;

/// A warehouse's title to the workers.
#[derive(Clone, Copy)]
pub struct Share {
    pub warehouse: u32,
    pub weight: u32,
}

pub struct Turns<T> {
    clock: Duration,
    warehouses: FxHashMap<u32, Warehouse>,
    queries: FxHashMap<QueryId, Query<T>>,
    last_id: QueryId,
    /// The tasks of queries that have been stopped, which have only to give back what they hold.
    stopped: VecDeque<T>,
}

#[derive(Default)]
struct Warehouse {
    pass: Duration,
    clock: Duration,
    /// The queries that have a task waiting, by pass.
    ready: BTreeSet<(Duration, QueryId)>,
}

struct Query<T> {
    share: Share,
    pass: Duration,
    used: Duration,
    tasks: VecDeque<T>,
}

impl<T> Default for Turns<T> {
    fn default() -> Self {
        let (warehouses, queries) = Default::default();
        Self { clock: Duration::ZERO, warehouses, queries, last_id: 0, stopped: VecDeque::new() }
    }
}

impl<T> Turns<T> {
    pub fn begin(&mut self, share: Share) -> QueryId {
        self.last_id += 1;
        let query = Query { share, pass: Duration::ZERO, used: Duration::ZERO, tasks: VecDeque::new() };
        self.queries.insert(self.last_id, query);
        self.last_id
    }

    /// Forgets a query. Any tasks that it has, now or later, go before all others.
    pub fn stop(&mut self, id: QueryId) {
        let Some(query) = self.queries.remove(&id) else { return };
        self.warehouses.entry(query.share.warehouse).or_default().ready.remove(&(query.pass, id));
        self.stopped.extend(query.tasks);
        if self.queries.is_empty() {
            self.warehouses.clear();
        }
    }

    pub fn push(&mut self, id: QueryId, task: T) {
        let Some(query) = self.queries.get_mut(&id) else { return self.stopped.push_back(task) };
        if query.tasks.is_empty() {
            let warehouse = self.warehouses.entry(query.share.warehouse).or_default();
            if warehouse.ready.is_empty() {
                warehouse.pass = warehouse.pass.max(self.clock);
            }
            query.pass = query.pass.max(warehouse.clock);
            warehouse.ready.insert((query.pass, id));
        }
        query.tasks.push_back(task);
    }

    /// The task to run next, and its query unless that has been stopped.
    pub fn pop(&mut self) -> Option<(Option<QueryId>, T)> {
        if let Some(task) = self.stopped.pop_front() {
            return Some((None, task));
        }
        let warehouse = self.warehouses.values_mut().filter(|it| !it.ready.is_empty()).min_by_key(|it| it.pass)?;
        let &(pass, id) = warehouse.ready.first()?;
        self.clock = self.clock.max(warehouse.pass);
        warehouse.clock = warehouse.clock.max(pass.saturating_sub(HEAD_START));
        let tasks = &mut self.queries.get_mut(&id)?.tasks;
        if tasks.len() == 1 {
            warehouse.ready.pop_first();
        }
        Some((Some(id), tasks.pop_front()?))
    }

    /// Notes that a task of a query has had a worker for so long.
    pub fn charge(&mut self, id: QueryId, time: Duration) {
        let Some(query) = self.queries.get_mut(&id) else { return };
        let warehouse = self.warehouses.entry(query.share.warehouse).or_default();
        warehouse.pass += time * 100 / query.share.weight.max(1);
        // Otherwise a stream of queries that each need one turn would hold the clock, and all others, still.
        warehouse.clock += time / (warehouse.ready.len() as u32 + 1);
        let is_ready = warehouse.ready.remove(&(query.pass, id));
        query.pass += time * (1 + query.used.as_micros() / AGEING.as_micros()).min(HIGHEST_COST) as u32;
        query.used += time;
        warehouse.ready.extend(is_ready.then_some((query.pass, id)));
    }

    /// Whether a task waits that is not of this query.
    pub fn has_rival(&self, id: Option<QueryId>) -> bool {
        let mut ready = self.warehouses.values().flat_map(|warehouse| &warehouse.ready);
        ready.any(|(_, other)| Some(*other) != id) || (id.is_some() && !self.stopped.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLICE: Duration = Duration::from_millis(2);

    /// Begins a query with so many tasks.
    fn begin(turns: &mut Turns<()>, warehouse: u32, weight: u32, tasks: usize) -> QueryId {
        let id = turns.begin(Share { warehouse, weight });
        (0..tasks).for_each(|_| turns.push(id, ()));
        id
    }

    /// Gives one turn to a task that then wants another, and tells whose it was.
    fn turn(turns: &mut Turns<()>) -> QueryId {
        let id = turns.pop().unwrap().0.unwrap();
        turns.push(id, ());
        turns.charge(id, SLICE);
        id
    }

    fn turns_of(turns: &mut Turns<()>, id: QueryId, among: usize) -> usize {
        (0..among).filter(|_| turn(turns) == id).count()
    }

    #[test]
    fn warehouses_share_by_weight_however_many_queries_they_have() {
        let turns = &mut Turns::default();
        (0..10).for_each(|_| _ = begin(turns, 1, 100, 4));
        (0..500).for_each(|_| _ = turn(turns));
        let late = begin(turns, 2, 300, 1);
        assert!((745..=755).contains(&turns_of(turns, late, 1000)));
    }

    #[test]
    fn long_queries_share_equally_however_many_tasks_they_have() {
        let turns = &mut Turns::default();
        let (narrow, _wide) = (begin(turns, 1, 100, 1), begin(turns, 1, 100, 50));
        assert!((495..=505).contains(&turns_of(turns, narrow, 1000)));
    }

    #[test]
    fn a_short_query_overtakes_long_ones() {
        let turns = &mut Turns::default();
        (0..8).for_each(|_| _ = begin(turns, 1, 100, 2));
        (0..5000).for_each(|_| _ = turn(turns));
        let short = begin(turns, 1, 100, 2);
        assert_eq!(turns_of(turns, short, 8), 8);
    }

    #[test]
    fn a_stream_of_short_queries_does_not_starve_a_long_one() {
        let turns = &mut Turns::default();
        let long = begin(turns, 1, 100, 1);
        (0..1000).for_each(|_| _ = turn(turns));
        let mut had = 0;
        for _ in 0..1000 {
            let short = begin(turns, 1, 100, 1);
            while turn(turns) == long {
                had += 1;
            }
            turns.stop(short);
            assert!(turns.pop().unwrap().0.is_none());
        }
        assert!((5..100).contains(&had), "{had}");
    }
}
