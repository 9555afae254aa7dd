//! Auto compaction: merges a table's small files in the background, and gives way to its writers.
//!
//! A compaction that loses to a writer is dropped. One that wins against a writer of this process is taken back, by a
//! commit that puts the small files in place again, so that the writer still finds those that it changes.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use tarn_types::{Result, SqlState};
use uuid::Uuid;

use super::pending::Effect;
use super::{Edit, Tables};
use crate::delta::AddAction;
use crate::scan::DataFile;
use crate::snapshot::Contents;
use crate::{NewFile, Snapshot};

/// How many of a table's latest merges can be taken back.
const MERGES_KEPT: usize = 256;

/// The merges that were tried, oldest first. Some may never have been committed.
#[derive(Default)]
pub(super) struct Merges(Mutex<VecDeque<Arc<Merge>>>);

struct Merge {
    inputs: Vec<AddAction>,
    outputs: Vec<AddAction>,
    /// A writer that may yet change one of the inputs holds it.
    input_files: Vec<Weak<DataFile>>,
}

impl Merge {
    fn is_past_recall(&self) -> bool {
        self.input_files.iter().all(|file| file.strong_count() == 0)
    }
}

impl Merges {
    fn record(&self, merge: Merge) {
        let mut merges = self.0.lock();
        // To take a merge back may need the later ones too, so only the oldest can go.
        while merges.len() == MERGES_KEPT || merges.front().is_some_and(|oldest| oldest.is_past_recall()) {
            merges.pop_front();
        }
        merges.push_back(Arc::new(merge));
    }

    /// Those that took in any of `files`, or what was made of them, latest first.
    fn involving(&self, files: &[Arc<DataFile>]) -> Vec<Arc<Merge>> {
        let merges = self.0.lock();
        let mut paths: FxHashSet<&str> = files.iter().map(|file| file.add.path.as_str()).collect();
        let mut involved = Vec::new();
        for merge in merges.iter() {
            if merge.inputs.iter().any(|input| paths.contains(input.path.as_str())) {
                paths.extend(merge.outputs.iter().map(|output| output.path.as_str()));
                involved.push(Arc::clone(merge));
            }
        }
        involved.reverse();
        involved
    }
}

impl Tables {
    /// Starts a compaction if the table asks for them, and the commit that `added` files has left it with too many.
    pub(super) fn compact_if_due(self: &Arc<Self>, snapshot: &Snapshot, added: &[Arc<DataFile>]) {
        if snapshot.header.properties().wants_compaction() && snapshot.reader.may_be_due_for_compaction(added) {
            let (tables, root) = (Arc::clone(self), snapshot.table.root.clone());
            self.upkeep.start("compact", &snapshot.table, move || {
                while let Some(latest) = tables.latest(&root, Duration::ZERO)? {
                    match tables.compact(&latest) {
                        Ok(true) => {}
                        Err(error) if error.state != SqlState::SERIALIZATION_FAILURE => return Err(error),
                        _ => break,
                    }
                }
                Ok(())
            });
        }
    }

    /// Returns whether there was anything to do.
    fn compact(self: &Arc<Self>, snapshot: &Arc<Snapshot>) -> Result<bool> {
        let (reader, writer) = (&snapshot.reader, snapshot.writer()?.for_shares());
        let mut edit = Edit { operation: "OPTIMIZE", ..Edit::default() };
        for bin in reader.due_for_compaction(writer.target_size()) {
            let merged = reader.unless_damaged(|| writer.rewrite(&reader.outgoing(&bin.files)));
            let Some(merged) = merged.transpose()? else { return Ok(false) };
            snapshot.table.merges.record(Merge {
                inputs: bin.files.iter().map(|&index| reader.files[index].add.clone()).collect(),
                outputs: merged.iter().map(|NewFile(file)| file.add.clone()).collect(),
                input_files: bin.files.iter().map(|&index| Arc::downgrade(&reader.files[index])).collect(),
            });
            edit.added.extend(merged);
            edit.removed.extend(bin.files);
        }
        let has_gained = edit.added.len() < edit.removed.len();
        if has_gained {
            self.commit_snapshot(&snapshot.change(edit)?, Uuid::new_v4(), &mut |_| Ok(()))?;
        }
        Ok(has_gained)
    }
}

impl Snapshot {
    /// The change that takes back the compactions which have merged any of `files` away, if there are such. Blocks.
    pub(super) fn without_merges_of(self: &Arc<Self>, files: &[Arc<DataFile>]) -> Result<Option<Arc<Self>>> {
        let (mut contents, mut has_changed) = (None::<Contents>, false);
        for merge in self.table.merges.involving(files) {
            let live = &mut contents.get_or_insert_with(|| self.contents()).files;
            let is_output = |file: &Arc<DataFile>| merge.outputs.iter().any(|output| output.key() == file.add.key());
            let is_in_force = live.iter().filter(|file| is_output(file)).count() == merge.outputs.len().max(1);
            if is_in_force && self.still_has(&merge.inputs)? {
                live.retain(|file| !is_output(file));
                for input in &merge.inputs {
                    live.push(Arc::new(DataFile::new(&self.layout, input.clone())?));
                }
                has_changed = true;
            }
        }
        let effect = Effect { operation: "OPTIMIZE", moves_rows: true, ..Effect::default() };
        contents.filter(|_| has_changed).map(|contents| self.derive(contents, effect)).transpose()
    }

    /// Whether no `VACUUM` has deleted any of the files.
    fn still_has(&self, actions: &[AddAction]) -> Result<bool> {
        for action in actions {
            for file in action.files(&self.table.root)? {
                if !self.table.store.exists(&file)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
