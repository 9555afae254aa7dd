//! One version of a table.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tarn_types::{Field, Result, Statistics};
use url::Url;

use crate::delta::{AddAction, Version};
use crate::lake::TablePath;
use crate::scan::{DataFile, Filler, Layout, TableReader};
use crate::statistics::TableStatistics;
use crate::store::Store;

/// A table's columns and files as of one commit. Later commits do not change it.
pub struct Snapshot {
    path: TablePath,
    version: Version,
    layout: Arc<Layout>,
    reader: TableReader,
    statistics: Arc<TableStatistics>,
}

impl Snapshot {
    /// Loads any version of the table in `folder`. What an `earlier` version of it knows is carried over. Blocks.
    pub(crate) fn load(
        store: &Arc<Store>,
        filler: Option<&Arc<Filler>>,
        path: TablePath,
        folder: &Url,
        version: u64,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let version = Version::load(store, folder, version, earlier.map(|earlier| &earlier.version))?;
        let schema = version.schema()?;
        let earlier = earlier.filter(|old| old.layout.schema == schema && old.layout.table_id == version.table_id());
        let layout = earlier.map_or_else(|| Arc::new(Layout::new(&version, schema)), |old| Arc::clone(&old.layout));

        let known = earlier.iter().flat_map(|earlier| earlier.reader.files.iter());
        let known: FxHashMap<&str, &Arc<DataFile>> = known.map(|file| (file.add.path.as_str(), file)).collect();
        let file = |add: AddAction| match known.get(add.path.as_str()) {
            Some(&file) if file.add == add => Ok(Arc::clone(file)),
            _ => DataFile::new(&layout, add).map(Arc::new),
        };
        let files = version.files(store)?.into_iter().map(file).collect::<Result<_>>()?;
        let reader = TableReader::new(store, filler, files);
        let statistics = Arc::new(TableStatistics::new(&layout, reader.clone()));
        Ok(Self { path, version, layout, reader, statistics })
    }

    /// The name of the SQL schema that the table is in.
    pub fn schema(&self) -> &str {
        &self.path.schema
    }

    pub fn name(&self) -> &str {
        &self.path.name
    }

    pub fn version(&self) -> u64 {
        self.version.number()
    }

    pub fn fields(&self) -> &[Field] {
        &self.layout.schema.fields
    }

    pub fn statistics(&self) -> Arc<dyn Statistics> {
        self.statistics.clone()
    }

    /// Without `use_cache`, every byte comes from the store and none is kept.
    pub fn reader(&self, use_cache: bool) -> TableReader {
        if use_cache { self.reader.clone() } else { self.reader.uncached() }
    }
}
