//! Writes checkpoints, and deletes the part of the log that they have made needless. All of this blocks.

use std::sync::Arc;
use std::time::Duration;

use delta_kernel::Snapshot;
use tarn_types::Result;

use super::header::configure;
use super::log::split_name;
use super::properties::CONSTRAINT_PREFIX;
use super::replay::call_kernel;
use super::{Header, Log, Protocol, now_millis};
use crate::store::Store;

/// The features that shape a checkpoint, or without which the kernel rejects a schema.
const RELEVANT: [&str; 7] = [
    "columnMapping",
    "deletionVectors",
    "domainMetadata",
    "timestampNtz",
    "v2Checkpoint",
    "variantType",
    "variantType-preview",
];

/// `header` is that of `version`, and has passed [`Header::check_protocol`].
pub(crate) fn write_checkpoint(store: &Store, header: &Header, version: u64) -> Result<()> {
    // The kernel refuses tables whose rules on rows it cannot enforce, though a checkpoint adds no row. So it is shown
    // the table without them. What it writes is the protocol and metadata that it finds in the log.
    let mut features = header.protocol.features();
    features.retain(|feature| RELEVANT.contains(feature));
    let protocol = Protocol { min_writer_version: 1, ..Protocol::BASIC }.with(&features);
    let mut metadata = header.metadata.clone();
    metadata.configuration.retain(|key, _| !key.starts_with(CONSTRAINT_PREFIX));

    let (root, _turn) = (header.root(), store.checkpointing.lock());
    call_kernel(store, root, || {
        let logged = Snapshot::builder_for(root).at_version(version).build(store.kernel())?;
        let plain = Snapshot::new(logged.log_segment().clone(), configure(root, &protocol, &metadata, version)?)?;
        Arc::new(plain).checkpoint(store.kernel(), None).map(drop)
    })
}

impl Log<'_> {
    /// Deletes what lies before the last checkpoint that is older than `retention`, so later versions still load.
    /// The commits from `needed` on stay in any case.
    pub fn clean_up(&self, retention: Duration, needed: u64) -> Result<()> {
        let cutoff = i128::from(now_millis()) - retention.as_millis() as i128;
        let mut files = self.store.files_after(&self.folder, "0")?;
        files.sort_by(|a, b| a.location.cmp(&b.location));
        let versioned = || files.iter().filter_map(|file| Some((split_name(file.location.filename()?)?, file)));
        let expired = versioned().take_while(|(_, file)| i128::from(file.last_modified.timestamp_millis()) <= cutoff);
        // A checkpoint in several parts may be incomplete.
        let Some(((kept, _), _)) = expired.filter(|((_, kind), _)| *kind == "checkpoint.parquet").last() else {
            return Ok(());
        };
        // Oldest first, one at a time: a reader that still finds its commit relies on the next being there too.
        let mut doomed = versioned().take_while(|((version, _), _)| *version < kept.min(needed));
        doomed.try_for_each(|(_, file)| self.store.delete(&self.folder, vec![file.location.clone()]))
    }
}
