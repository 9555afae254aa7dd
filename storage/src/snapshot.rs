//! One state of a table.

use std::sync::{Arc, OnceLock};

use tarn_types::{Field, Result, Statistics, TableDefinition};
use url::Url;

use crate::delta::Header;
use crate::scan::{DataFile, Layout, TableReader};
use crate::statistics::TableStatistics;
use crate::table::{Lineage, Marks, Pending, SmallFiles, Table};
use crate::text::TextTable;

/// A table's columns and files as of one commit, perhaps with changes that are not committed yet.
///
/// It is immutable. A change gives another snapshot, so a savepoint is a clone and a rollback is a drop.
pub struct Snapshot {
    pub(crate) table: Arc<Table>,
    pub(crate) header: Arc<Header>,
    pub(crate) layout: Arc<Layout>,
    pub(crate) reader: TableReader,
    statistics: Arc<TableStatistics>,
    pub(crate) lineage: Lineage,
    pub(crate) pending: Option<Pending>,
    outside_files: OnceLock<Result<Vec<Url>>>,
    /// The record of loaded files, once it has been needed.
    pub(crate) marks: OnceLock<Arc<Marks>>,
    pub(crate) small_files: OnceLock<SmallFiles>,
}

/// What a snapshot is made of.
pub(crate) struct Contents {
    pub header: Arc<Header>,
    pub layout: Arc<Layout>,
    pub files: Vec<Arc<DataFile>>,
}

impl Snapshot {
    pub(crate) fn new(table: &Arc<Table>, contents: Contents, lineage: Lineage, pending: Option<Pending>) -> Arc<Self> {
        let Contents { header, layout, files } = contents;
        let reader = TableReader::new(&table.store, table.filler.as_ref(), files.into());
        let statistics = Arc::new(TableStatistics::new(&layout, reader.clone()));
        let (table, outside_files) = (Arc::clone(table), OnceLock::new());
        Arc::new(Self {
            table,
            header,
            layout,
            reader,
            statistics,
            lineage,
            pending,
            outside_files,
            marks: OnceLock::new(),
            small_files: OnceLock::new(),
        })
    }

    /// `contents` has only the columns.
    pub(crate) fn of_text(table: &Arc<Table>, contents: Contents, text: TextTable) -> Arc<Self> {
        let mut snapshot = Self::new(table, contents, Lineage::default(), None);
        Arc::get_mut(&mut snapshot).expect("a new snapshot is not shared").reader.text = Some(Arc::new(text));
        snapshot
    }

    pub(crate) fn contents(&self) -> Contents {
        Contents {
            header: Arc::clone(&self.header),
            layout: Arc::clone(&self.layout),
            files: self.reader.files.to_vec(),
        }
    }

    /// The table's folder, as a path or URL with no final slash. Empty for a temporary table.
    pub fn location(&self) -> &str {
        &self.table.location
    }

    /// The data files and deletion vectors that do not lie in the table's folder.
    pub(crate) fn outside_files(&self) -> Result<&[Url]> {
        let find = || -> Result<Vec<Url>> {
            let Table { store, root, .. } = &*self.table;
            let (folder, mut outside) = (store.path(root)?, Vec::new());
            let is_inside = |file: &Url| store.path(file).is_ok_and(|path| path.prefix_matches(&folder));
            for file in self.reader.files.iter() {
                outside.extend(file.add.files(root)?.into_iter().filter(|file| !is_inside(file)));
            }
            Ok(outside)
        };
        self.outside_files.get_or_init(find).as_deref().map_err(Clone::clone)
    }

    /// Differs between a table and one created later in its place.
    pub fn table_id(&self) -> &str {
        &self.header.metadata.id
    }

    /// That of the last commit in it, or 0 for a table that has none yet.
    pub fn version(&self) -> u64 {
        self.lineage.version
    }

    pub fn fields(&self) -> &[Field] {
        &self.layout.schema.fields
    }

    pub fn definition(&self) -> &TableDefinition {
        &self.header.definition
    }

    /// The size of its data files.
    pub fn bytes(&self) -> u64 {
        self.reader
            .text
            .as_ref()
            .map_or_else(|| self.reader.files.iter().map(|file| file.add.size).sum(), |text| text.bytes())
    }

    pub fn statistics(&self) -> Arc<dyn Statistics> {
        match &self.reader.text {
            Some(text) => text.clone(),
            None => self.statistics.clone(),
        }
    }

    /// Without `use_cache`, every byte comes from the store and none is kept.
    pub fn reader(&self, use_cache: bool) -> TableReader {
        if use_cache { self.reader.clone() } else { self.reader.uncached() }
    }

    /// Whether there is anything to commit.
    pub fn has_changes(&self) -> bool {
        self.pending.is_some()
    }

    /// Whether rows are deleted by marking them, rather than by rewriting their files.
    pub fn uses_deletion_vectors(&self) -> bool {
        self.header.uses_deletion_vectors() && self.table.has_log()
    }

    /// Refuses, by its name, whatever keeps Tarn from adding rows, or with `changes_rows` from updating or deleting any.
    pub fn check_writable(&self, changes_rows: bool) -> Result<()> {
        self.table.check_writable()?;
        self.header.check_writable(changes_rows)
    }
}

impl Contents {
    pub fn empty(header: Header) -> Self {
        let layout = Arc::new(Layout::new(&header));
        Self { header: Arc::new(header), layout, files: Vec::new() }
    }

    /// The same files under another header. What has been learnt of them is kept if the schema stands.
    pub fn under(self, header: Header) -> Result<Self> {
        let Self { header, layout, .. } = Self::empty(header);
        let stands = layout.schema == self.layout.schema && layout.table_id == self.layout.table_id;
        let layout = if stands { Arc::clone(&self.layout) } else { layout };
        self.moved(header, layout)
    }

    /// The same files under the header of `other`.
    pub fn like(self, other: &Snapshot) -> Result<Self> {
        self.moved(Arc::clone(&other.header), Arc::clone(&other.layout))
    }

    fn moved(self, header: Arc<Header>, layout: Arc<Layout>) -> Result<Self> {
        if Arc::ptr_eq(&layout, &self.layout) {
            return Ok(Self { header, ..self });
        }
        let files = self.files.iter().map(|file| file.with_layout(&layout));
        Ok(Self { files: files.collect::<Result<_>>()?, header, layout })
    }
}
