//! Advisory locks, which mean whatever applications agree on. They hold among the sessions of one server.

use std::collections::{HashMap, HashSet};

use tarn_expr::LockKey;

/// One taking of a lock. A session that takes a lock again must release it as often.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Hold {
    pub session: i32,
    pub shared: bool,
    /// For a lock that ends with its transaction, how many savepoints there were when it was taken.
    pub level: Option<usize>,
}

#[derive(Default)]
pub(super) struct Locks {
    held: HashMap<LockKey, Vec<Hold>>,
    /// What each session that waits is waiting for.
    pub awaited: HashMap<i32, (LockKey, Hold)>,
}

impl Locks {
    /// The other sessions whose holds rule this one out.
    fn blockers(&self, key: LockKey, wanted: Hold) -> impl Iterator<Item = i32> {
        let conflicts = move |hold: &&Hold| hold.session != wanted.session && !(hold.shared && wanted.shared);
        self.held.get(&key).into_iter().flatten().filter(conflicts).map(|hold| hold.session)
    }

    pub fn try_take(&mut self, key: LockKey, hold: Hold) -> bool {
        let is_free = self.blockers(key, hold).next().is_none();
        if is_free {
            self.held.entry(key).or_default().push(hold);
        }
        is_free
    }

    /// Whether a session that waited for this would, through others, be waiting for itself.
    pub fn would_deadlock(&self, key: LockKey, hold: Hold) -> bool {
        let (mut seen, mut pending) = (HashSet::new(), vec![(key, hold)]);
        while let Some((key, wanted)) = pending.pop() {
            let unseen = self.blockers(key, wanted).filter(|&session| seen.insert(session));
            pending.extend(unseen.filter_map(|session| self.awaited.get(&session).copied()));
        }
        seen.contains(&hold.session)
    }

    /// Each lock of each session once, with whether it has been granted.
    pub fn list(&self) -> Vec<(LockKey, Hold, bool)> {
        let held = self.held.iter().flat_map(|(key, holds)| holds.iter().map(|hold| (*key, *hold, true)));
        let (all, mut seen) =
            (held.chain(self.awaited.values().map(|&(key, hold)| (key, hold, false))), HashSet::new());
        all.filter(|(key, hold, _)| seen.insert((*key, hold.session, hold.shared))).collect()
    }

    /// Tells whether there was such a hold.
    pub fn release_one(&mut self, key: LockKey, hold: Hold) -> bool {
        let Some(holds) = self.held.get_mut(&key) else { return false };
        let released = holds.iter().position(|other| *other == hold).map(|index| holds.swap_remove(index));
        if holds.is_empty() {
            self.held.remove(&key);
        }
        released.is_some()
    }

    /// Releases those of a session's holds for whose level `ends` is true. It may change the level of the others.
    pub fn release(&mut self, session: i32, ends: impl Fn(&mut Option<usize>) -> bool) {
        self.held.retain(|_, holds| {
            holds.retain_mut(|hold| hold.session != session || !ends(&mut hold.level));
            !holds.is_empty()
        });
    }
}
