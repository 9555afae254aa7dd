//! Reads the logs of a statement's tables side by side, since in a bucket each takes a round trip or several.

use tarn_types::Result;

use super::discovery::TableName;
use super::lookup::Relation;
use super::object::{Body, Oid};
use super::transaction::Transaction;
use crate::store::local_path;

/// Any further tables are read one by one, as they are looked up.
const MOST_AT_ONCE: usize = 32;

impl Transaction {
    /// Whether [`Self::preload`] gains anything.
    pub fn is_remote(&self) -> bool {
        local_path(self.lake.store.root()).is_none()
    }

    /// Pins the tables that have these names, and those that views of these names read, for the lookups that follow.
    pub fn preload(&mut self, names: &[(Option<TableName>, TableName)]) -> Result<()> {
        self.refresh()?;
        let mut names = names.to_vec();
        names.sort_by_key(|(schema, name)| (schema.map(|schema| schema.name), name.name));
        names.dedup_by_key(|(schema, name)| (schema.map(|schema| schema.name), name.name));
        let found = self.side_by_side(&names, |work, &(schema, name)| work.relation(schema, name));

        let views = found.iter().filter(|relation| matches!(relation, Relation::View(_)));
        let mut read: Vec<Oid> = views.map(Relation::oid).collect();
        for next in 0..MOST_AT_ONCE {
            if let Some(Body::View(view)) = read.get(next).and_then(|&oid| Some(&self.object(oid)?.body)) {
                let new: Vec<Oid> = view.bindings.iter().map(|it| it.oid).filter(|oid| !read.contains(oid)).collect();
                read.extend(new);
            }
        }
        self.side_by_side(&read, |work, &oid| work.relation_by_oid(oid));
        Ok(())
    }

    /// Clones share their pins. An error is left for the lookup proper, which can say where the name is.
    fn side_by_side<T: Sync>(
        &self,
        items: &[T],
        look_up: impl Fn(&mut Self, &T) -> Result<Option<Relation>> + Sync,
    ) -> Vec<Relation> {
        std::thread::scope(|scope| {
            let start = |item| {
                let (mut work, look_up) = (self.clone(), &look_up);
                std::thread::Builder::new().spawn_scoped(scope, move || look_up(&mut work, item)).ok()
            };
            let threads: Vec<_> = items.iter().take(MOST_AT_ONCE).filter_map(start).collect();
            threads.into_iter().filter_map(|thread| thread.join().ok()?.ok()?).collect()
        })
    }
}
