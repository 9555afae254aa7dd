//! One change to one table, from its plan to the snapshot that results.

use std::sync::Arc;

use tarn_exec::{Changed, Destination, Feed, Given, Request};
use tarn_planner::copy::Input;
use tarn_planner::dml::{Change, Layout, Listed, Removal, Verb};
use tarn_storage::{Deletions, Edit, Reads, Snapshot};
use tarn_types::{Batch, Error, Result, SqlState};

use crate::session::Session;
use crate::statement::blocking;
use crate::statement::query::Planner;

/// A change that is ready to run.
pub struct Job {
    /// The files that the table had when the statement began.
    file_count: usize,
    verb: Verb,
    reads: Reads,
    request: Request,
    layout: Layout,
    destination: Destination,
}

/// What a change made of a table.
pub struct Written {
    pub snapshot: Arc<Snapshot>,
    pub rows: u64,
    pub(super) returned: Vec<Batch>,
}

impl Job {
    pub fn new(planner: &Planner, change: Change, has_feed: bool) -> Result<Self> {
        let snapshot = planner.catalog.handle(change.table.id).snapshot;
        snapshot.check_writable(change.layout.removal != Removal::Nothing)?;
        let reader = snapshot.reader(planner.use_cache);
        let Change { verb, table, layout, query, listed, .. } = change;
        let file_count = reader.file_count();
        let destination = Destination {
            types: table.fields.iter().map(|field| field.ty.clone()).collect(),
            files: snapshot.writer()?,
            feed: has_feed.then(|| snapshot.change_writer()).transpose()?,
            rewrite_from: (!snapshot.uses_deletion_vectors()).then_some(reader),
        };
        let mut request = super::request(planner, query, Some((verb, &table)))?;
        request.given.extend(listed.map(|Listed { id, columns, batches }| Given { id, columns, batches }));
        let reads = if layout.removal == Removal::Everything { Reads::everything() } else { request.reads(table.id) };
        Ok(Self { file_count, verb, reads, request, layout, destination })
    }

    /// The rows that the change must be fed, if it is a COPY.
    pub fn input(&self) -> Option<Arc<Input>> {
        self.layout.input.clone()
    }

    pub fn fed(mut self, feed: Feed) -> Self {
        self.request.feed = Some(feed);
        self
    }

    /// Applies the change to `snapshot`: the one that was planned against, or that with more files at its end.
    pub async fn run(self, session: &mut Session, snapshot: Arc<Snapshot>, given: Vec<Given>) -> Result<Written> {
        let Self { file_count, verb, reads, mut request, layout, destination } = self;
        request.given.extend(given);
        let (removal, writer) = (layout.removal, destination.files.clone());
        let Changed { rows, added, deleted, change_files, returned } =
            session.database.engine.change(request, layout, destination).await?;
        for message in writer.notices() {
            session.notice(Error::new(SqlState::SUCCESSFUL_COMPLETION, message));
        }
        let (removed, deleted) = match removal {
            Removal::Everything => ((0..file_count).collect(), deleted),
            _ if snapshot.uses_deletion_vectors() => (Vec::new(), deleted),
            _ => (deleted.files(), Deletions::default()),
        };
        let operation = if verb == Verb::Insert { "WRITE" } else { verb.name() };
        let edit = Edit { operation, added, removed, deleted, change_files, data_change: true, reads };
        let change = move || {
            let changed = snapshot.change(edit)?;
            if verb == Verb::Truncate { changed.forget_loads() } else { Ok(changed) }
        };
        Ok(Written { snapshot: blocking(change).await?, rows, returned })
    }
}
