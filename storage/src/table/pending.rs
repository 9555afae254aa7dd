//! Changes that are not committed yet. Each gives a new snapshot, which remembers the committed one that it came from.

use std::sync::Arc;

use tarn_types::{Alteration, AsOf, Error, Result, SqlState, TableDefinition};
use url::Url;

use super::{Marks, Table};
use crate::delta::Header;
use crate::scan::DataFile;
use crate::snapshot::Contents;
use crate::store::{Claim, show};
use crate::{Reads, Snapshot};

/// What a commit needs to know that the difference between a snapshot and its base does not show.
#[derive(Clone, Default)]
pub(crate) struct Pending {
    /// `None` if the table is being created.
    pub(super) base: Option<Arc<Snapshot>>,
    pub(super) effect: Effect,
}

/// What one or more changes amount to.
#[derive(Clone, Default)]
pub(super) struct Effect {
    pub operation: &'static str,
    /// Whether rows were added or removed, rather than only moved between files.
    pub changes_data: bool,
    /// Whether rows were moved between files.
    pub moves_rows: bool,
    pub reads: Reads,
    pub change_files: Vec<Arc<DataFile>>,
    /// Whether rows were added or removed that are not in `change_files`.
    pub lacks_change_files: bool,
    /// Files that had left the table and come back, so that VACUUM may delete them until the commit.
    pub revived: Vec<Url>,
    /// Changes to the record of loaded files.
    pub marks: Marks,
    /// On the files that only `marks` name.
    pub claims: Vec<Arc<Claim>>,
}

impl Pending {
    pub(super) fn creation() -> Self {
        Self { base: None, effect: Effect::of("CREATE TABLE") }
    }
}

impl Effect {
    pub(super) fn of(operation: &'static str) -> Self {
        Self { operation, ..Self::default() }
    }

    /// A change that takes the place of every row.
    fn total(operation: &'static str) -> Self {
        Self { changes_data: true, reads: Reads::everything(), lacks_change_files: true, ..Self::of(operation) }
    }

    fn then(mut self, next: Self) -> Self {
        // History has room for one name, and a plain append says the least.
        if ["", "WRITE"].contains(&self.operation) {
            self.operation = next.operation;
        }
        self.changes_data |= next.changes_data;
        self.moves_rows |= next.moves_rows;
        self.lacks_change_files |= next.lacks_change_files;
        self.reads = self.reads.and(next.reads);
        self.change_files.extend(next.change_files);
        self.revived.extend(next.revived);
        self.marks.extend(&next.marks);
        self.claims.extend(next.claims);
        self
    }

    /// Blocks.
    pub fn check_revived(&self, table: &Table) -> Result<()> {
        for file in &self.revived {
            if !table.store.exists(file)? {
                let message = "cannot restore that version: its files have been deleted";
                let detail = format!("The file \"{}\" does not exist.", show(file));
                return Err(Error::new(SqlState::UNDEFINED_FILE, message).detail(detail));
            }
        }
        Ok(())
    }

    /// Refuses a mix of changes that one commit would misreport to the readers who follow a table's changes.
    fn check_loggable(&self, header: &Header) -> Result<()> {
        let what = if self.moves_rows && self.changes_data && (header.has_change_feed() || header.is_append_only()) {
            "optimizing and changing an append-only table, or one with a change data feed,"
        } else if self.lacks_change_files && !self.change_files.is_empty() {
            "mixing updates or deletes with other writes to a table with a change data feed"
        } else {
            return Ok(());
        };
        Err(Error::unsupported(format_args!("{what} in one transaction")))
    }
}

impl Snapshot {
    /// Without the changes that are pending. `None` if the table is being created.
    pub(super) fn committed(self: &Arc<Self>) -> Option<&Arc<Self>> {
        self.pending.as_ref().map_or(Some(self), |pending| pending.base.as_ref())
    }

    pub(super) fn derive(self: &Arc<Self>, contents: Contents, effect: Effect) -> Result<Arc<Self>> {
        if !self.table.has_log() {
            let (next, mut marks) = (Self::new(&self.table, contents, self.lineage, None), self.marks()?);
            if !effect.marks.is_empty() {
                Arc::make_mut(&mut marks).extend(&effect.marks);
            }
            next.marks.get_or_init(|| marks);
            return Ok(next);
        }
        let effect = self.pending.as_ref().map(|pending| pending.effect.clone()).unwrap_or_default().then(effect);
        effect.check_loggable(&contents.header)?;
        let pending = Pending { base: self.committed().cloned(), effect };
        Ok(Self::new(&self.table, contents, self.lineage, Some(pending)))
    }

    /// Whether [`Self::alter`] leaves the table empty, for its rows to be converted and written again.
    pub fn needs_rewrite(&self, alteration: &Alteration) -> bool {
        self.header.needs_rewrite(alteration)
    }

    pub fn alter(self: &Arc<Self>, alteration: &Alteration) -> Result<Arc<Self>> {
        self.table.check_writable()?;
        self.header.check_protocol()?;
        let header = self.header.alter(alteration)?;
        if self.needs_rewrite(alteration) {
            self.check_rewritable()?;
            return self.derive(Contents::empty(header), Effect::total(operation(alteration)));
        }
        if header == *self.header {
            return Ok(Arc::clone(self));
        }
        self.derive(self.contents().under(header)?, Effect::of(operation(alteration)))
    }

    fn check_rewritable(&self) -> Result<()> {
        let has_rows = !self.reader.files.is_empty();
        if has_rows && self.header.has_change_feed() {
            return Err(Error::unsupported("rewriting a table that has a change data feed"));
        }
        self.check_writable(has_rows)
    }

    /// An empty table in this one's place, whose history it continues. Blocks.
    pub fn replace(self: &Arc<Self>, definition: &TableDefinition) -> Result<Arc<Self>> {
        self.check_writable(true)?;
        let contents = Contents::empty(self.header.replace(definition)?);
        self.derive(contents, Effect::total("CREATE OR REPLACE TABLE"))?.forget_loads()
    }

    /// A new version with the rows and definition of an earlier one. Blocks.
    pub fn restore(self: &Arc<Self>, point: AsOf) -> Result<Arc<Self>> {
        self.check_writable(true)?;
        let past = self.as_of(point)?;
        let (gone, _) = past.difference(self);
        let revived = gone.iter().map(|file| file.add.files(&self.table.root)).collect::<Result<Vec<_>>>()?.concat();
        let effect = Effect { revived, ..Effect::total("RESTORE") };
        effect.check_revived(&self.table)?;
        let contents = past.contents().under(self.header.restore(&past.header)?)?;
        self.derive(contents, Effect { marks: self.marks()?.becoming(&*past.marks()?), ..effect })
    }
}

/// The name that other engines give it in a table's history.
fn operation(alteration: &Alteration) -> &'static str {
    match alteration {
        Alteration::AddColumn(_) => "ADD COLUMNS",
        Alteration::DropColumn { .. } => "DROP COLUMNS",
        Alteration::RenameColumn { .. } => "RENAME COLUMN",
        Alteration::SetType { .. }
        | Alteration::SetNullable { .. }
        | Alteration::SetDefault { .. }
        | Alteration::SetColumnComment { .. } => "CHANGE COLUMN",
        Alteration::AddCheck(_) => "ADD CONSTRAINT",
        Alteration::DropCheck { .. } => "DROP CONSTRAINT",
        Alteration::SetProperties(_) | Alteration::SetComment(_) => "SET TBLPROPERTIES",
        Alteration::UnsetProperties(_) => "UNSET TBLPROPERTIES",
    }
}
