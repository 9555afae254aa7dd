//! Who runs and who waits.
//!
//! A query claims the memory that it is expected to need, or what it holds if that is more. The memory of the server,
//! and of each warehouse, is claimed in two lanes, so that small queries never wait for large ones. Within a lane
//! nobody is overtaken, and an empty lane admits anyone.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use tarn_exec::Pool;
use tarn_storage::{Oid, Warehouse};

use super::ticket::{Obstacle, Ticket};

/// A query is stalled if its session was away for nine tenths of such a time.
const STALL_WINDOW: Duration = Duration::from_secs(2);
/// What a query that keeps any rows claims at least, since estimates can be far too low.
const LEAST_CLAIM: usize = 1 << 20;

pub struct Queue {
    pool: Arc<Pool>,
    warehouses: HashMap<Oid, Room>,
    running: Vec<Entry>,
    waiting: VecDeque<(Entry, oneshot::Sender<()>)>,
    last_id: u64,
}

/// A warehouse on this server.
struct Room {
    max_concurrency: usize,
    pool: Arc<Pool>,
}

/// A query that asks to run.
pub struct Applicant {
    pub ticket: Arc<Ticket>,
    pub warehouse: Oid,
    /// A pool of its own, which tells what it holds.
    pub pool: Arc<Pool>,
    /// The bytes that it is expected to need.
    pub memory: usize,
}

struct Entry {
    id: u64,
    query: Applicant,
    wants_all_memory: bool,
    /// When the current window began, and how long the session had been away by then.
    window: (Instant, Duration),
    is_stalled: bool,
}

pub struct Usage {
    pub running: usize,
    pub queued: usize,
    pub memory: usize,
}

/// What is claimed of one pool.
#[derive(Default)]
struct Load {
    sessions: HashSet<*const Ticket>,
    /// For small queries, and for large ones.
    lanes: [Lane; 2],
}

#[derive(Default)]
struct Lane {
    claimed: usize,
    /// Whether an earlier query waits here.
    is_blocked: bool,
}

#[derive(Clone, Copy)]
struct Claim {
    lane: usize,
    bytes: usize,
    /// The lane's size.
    room: usize,
}

impl Claim {
    /// Large queries spill, so none claims more than half of its lane unless that has failed.
    fn new(bytes: usize, wants_all: bool, pool: &Pool) -> Self {
        let quarter = pool.limit() / 4;
        match bytes {
            _ if bytes <= pool.limit() / 32 => Self { lane: 0, bytes, room: quarter },
            _ if wants_all => Self { lane: 1, bytes: bytes.min(3 * quarter), room: 3 * quarter },
            _ => Self { lane: 1, bytes: bytes.min(3 * quarter / 2), room: 3 * quarter },
        }
    }
}

impl Load {
    fn add(&mut self, entry: &Entry, claim: Claim) {
        self.sessions.insert(Arc::as_ptr(&entry.query.ticket));
        self.lanes[claim.lane].claimed += claim.bytes;
    }

    /// If there is no room, later queries find none in that lane either.
    fn has_room(&mut self, claim: Claim, pool: &Pool) -> bool {
        let is_unused = self.lanes.iter().all(|lane| lane.claimed == 0);
        let lane = &mut self.lanes[claim.lane];
        let fits = lane.claimed + claim.bytes <= claim.room && pool.free() >= claim.bytes.min(pool.limit() / 4);
        lane.is_blocked |= claim.bytes > 0 && !fits && !is_unused;
        claim.bytes == 0 || !lane.is_blocked
    }
}

impl Entry {
    /// On its warehouse, and on the server.
    fn claims(&self, room: &Room, server: &Pool) -> [Claim; 2] {
        let bytes = match self.query.memory.max(self.query.pool.reserved()) {
            _ if self.wants_all_memory => usize::MAX,
            0 => 0,
            bytes => bytes.max(LEAST_CLAIM.min(room.pool.limit() / 32)),
        };
        let own = Claim::new(bytes, self.wants_all_memory, &room.pool);
        [own, Claim::new(own.bytes, self.wants_all_memory, server)]
    }

    /// Whether it keeps others out. It does not if it is stalled, or if its session is itself waiting to be admitted,
    /// as one with an open cursor may be.
    fn counts(&mut self, now: Instant) -> bool {
        let session = self.query.ticket.0.lock();
        let (start, away_before) = self.window;
        if now >= start + STALL_WINDOW {
            self.window = (now, session.away.read());
            self.is_stalled = self.window.1 - away_before > (now - start) * 9 / 10;
        }
        !self.is_stalled && session.queued == 0
    }
}

impl Queue {
    pub fn new(pool: Arc<Pool>) -> Self {
        Self { pool, warehouses: HashMap::new(), running: Vec::new(), waiting: VecDeque::new(), last_id: 0 }
    }

    /// Takes up a warehouse's limits, and gives its pool.
    pub fn configure(&mut self, Warehouse { oid, limits, .. }: &Warehouse) -> Arc<Pool> {
        let memory = limits.memory.map_or(usize::MAX, |bytes| bytes as usize).min(self.pool.limit());
        if !self.warehouses.contains_key(oid) {
            // Each query's pool refers to its warehouse's. Those that are unused may have been dropped.
            self.warehouses.retain(|_, room| Arc::strong_count(&room.pool) > 1);
        }
        let room = self.warehouses.entry(*oid);
        let room = room.or_insert_with(|| Room { max_concurrency: 0, pool: self.pool.child(memory) });
        room.max_concurrency = limits.max_concurrency.map_or(usize::MAX, |most| most as usize);
        room.pool.set_limit(memory);
        Arc::clone(&room.pool)
    }

    /// Gives the id by which the query must [`Self::leave`], and what tells it that it may run.
    pub fn join(&mut self, query: Applicant) -> (u64, oneshot::Receiver<()>) {
        let (admit, admitted) = oneshot::channel();
        let wants_all_memory = {
            let mut session = query.ticket.0.lock();
            session.queued += 1;
            session.wants_all_memory
        };
        self.last_id += 1;
        let window = (Instant::now(), Duration::ZERO);
        self.waiting.push_back((Entry { id: self.last_id, query, wants_all_memory, window, is_stalled: false }, admit));
        self.review(Instant::now());
        (self.last_id, admitted)
    }

    pub fn leave(&mut self, id: u64) {
        self.running.retain(|entry| entry.id != id);
        if let Some(index) = self.waiting.iter().position(|(entry, _)| entry.id == id) {
            self.waiting.remove(index).inspect(|(entry, _)| entry.query.ticket.0.lock().queued -= 1);
        }
        self.review(Instant::now());
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Admits every query that can be.
    pub fn review(&mut self, now: Instant) {
        if self.waiting.is_empty() {
            return;
        }
        let (mut server, mut loads) = (Load::default(), HashMap::<Oid, Load>::new());
        for entry in &mut self.running {
            if entry.counts(now) {
                let [own, overall] = entry.claims(&self.warehouses[&entry.query.warehouse], &self.pool);
                loads.entry(entry.query.warehouse).or_default().add(entry, own);
                server.add(entry, overall);
            }
        }
        for (entry, admit) in std::mem::take(&mut self.waiting) {
            let (room, load) =
                (&self.warehouses[&entry.query.warehouse], loads.entry(entry.query.warehouse).or_default());
            let [own, overall] = entry.claims(room, &self.pool);
            let obstacle = if load.sessions.len() >= room.max_concurrency {
                Some(Obstacle::Concurrency)
            } else {
                (!load.has_room(own, &room.pool) || !server.has_room(overall, &self.pool)).then_some(Obstacle::Memory)
            };
            entry.query.ticket.0.lock().obstacle = obstacle;
            if obstacle.is_some() {
                self.waiting.push_back((entry, admit));
                continue;
            }
            load.add(&entry, own);
            server.add(&entry, overall);
            self.start(entry, now);
            // A query that has been cancelled meanwhile is about to leave.
            let _ = admit.send(());
        }
    }

    fn start(&mut self, mut entry: Entry, now: Instant) {
        let Applicant { ticket, memory, .. } = &entry.query;
        let is_company = |other: &&Applicant| *memory > 0 && other.memory > 0 && !Arc::ptr_eq(&other.ticket, ticket);
        let company = self.running.iter().map(|other| &other.query).filter(is_company);
        let count = company.map(|other| other.ticket.0.lock().had_company = true).count();
        let mut session = ticket.0.lock();
        session.had_company |= count > 0;
        session.queued -= 1;
        entry.window = (now, session.away.read());
        drop(session);
        self.running.push(entry);
    }

    pub fn usage(&self, warehouse: Oid) -> Usage {
        Usage {
            running: self.running.iter().filter(|entry| entry.query.warehouse == warehouse).count(),
            queued: self.waiting.iter().filter(|(entry, _)| entry.query.warehouse == warehouse).count(),
            memory: self.warehouses.get(&warehouse).map_or(0, |room| room.pool.reserved()),
        }
    }
}

#[cfg(test)]
mod tests {
    use tarn_storage::WarehouseLimits;

    use super::*;

    const MB: usize = 1 << 20;

    fn queue() -> Queue {
        Queue::new(Pool::new(1024 * MB, std::env::temp_dir()))
    }

    fn warehouse(oid: Oid, memory: Option<u64>, max_concurrency: Option<u32>) -> Warehouse {
        Warehouse { oid, name: String::new(), limits: WarehouseLimits { cpu_weight: 1, memory, max_concurrency } }
    }

    fn join(queue: &mut Queue, ticket: &Arc<Ticket>, warehouse: &Warehouse, megabytes: usize) -> u64 {
        let pool = queue.configure(warehouse).child(usize::MAX);
        queue.join(Applicant { ticket: Arc::clone(ticket), warehouse: warehouse.oid, pool, memory: megabytes * MB }).0
    }

    fn running(queue: &Queue) -> Vec<u64> {
        queue.running.iter().map(|entry| entry.id).collect()
    }

    #[test]
    fn large_queries_wait_in_order_and_small_ones_pass_them() {
        let (queue, only) = (&mut queue(), &warehouse(1, None, None));
        let [first, second, third, fourth, small] =
            [5000, 300, 5000, 50, 1].map(|megabytes| join(queue, &Arc::default(), only, megabytes));
        assert_eq!(running(queue), [first, second, small]);
        queue.leave(first);
        assert_eq!(running(queue), [second, small, third, fourth]);
    }

    #[test]
    fn a_full_warehouse_holds_up_no_other() {
        let (queue, etl, other) = (&mut queue(), &warehouse(1, Some(256 << 20), None), &warehouse(2, None, None));
        let [first, second, _] = [(); 3].map(|()| join(queue, &Arc::default(), etl, 5000));
        let beside = join(queue, &Arc::default(), other, 5000);
        assert_eq!(running(queue), [first, second, beside]);
    }

    #[test]
    fn a_query_that_ran_out_of_memory_in_company_waits_for_all_of_it() {
        let (queue, only, ticket) = (&mut queue(), &warehouse(1, None, None), &Arc::default());
        let (failed, other) = (join(queue, ticket, only, 1), join(queue, &Arc::default(), only, 100));
        queue.leave(failed);
        assert!(ticket.ask_for_all_memory());
        let again = join(queue, ticket, only, 1);
        assert_eq!(ticket.wait_event(), Some(("Warehouse", "Memory")));
        queue.leave(other);
        assert_eq!(running(queue), [again]);
        assert!(!ticket.ask_for_all_memory());
    }

    #[test]
    fn a_session_never_waits_for_itself() {
        let (queue, only, ticket) = (&mut queue(), &warehouse(1, None, Some(1)), &Arc::default());
        let ids = [(); 3].map(|()| join(queue, ticket, only, 5000));
        assert_eq!(running(queue), ids);
    }
}
