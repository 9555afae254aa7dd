//! Keeps delta_kernel to one table's log. A checkpoint names its sidecar files, and could name another table's.

use std::sync::Arc;

use delta_kernel::schema::SchemaRef;
use delta_kernel::{
    Engine, EngineData, EvaluationHandler, FileDataReadResultIterator, FileMeta, FileSize, JsonHandler, KernelError,
    KernelResult, KernelResultIteratorStatic, ParquetFooter, ParquetHandler, PredicateRef, StorageHandler,
};
use object_store::path::Path;
use url::Url;

use crate::store::{Store, subfolder};

/// A store's engine, but that it reads no Parquet file outside the log's folder.
pub(super) struct Confined {
    evaluation: Arc<dyn EvaluationHandler>,
    storage: Arc<dyn StorageHandler>,
    json: Arc<dyn JsonHandler>,
    parquet: Arc<Checkpoints>,
}

struct Checkpoints {
    inner: Arc<dyn ParquetHandler>,
    log: Url,
}

impl Confined {
    pub fn new(store: &Store, table: &Url) -> Self {
        let engine = store.kernel();
        Self {
            evaluation: engine.evaluation_handler(),
            storage: engine.storage_handler(),
            json: engine.json_handler(),
            parquet: Arc::new(Checkpoints { inner: engine.parquet_handler(), log: subfolder(table, "_delta_log") }),
        }
    }
}

impl Engine for Confined {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::clone(&self.evaluation)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::clone(&self.storage)
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::clone(&self.json)
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        self.parquet.clone()
    }
}

impl Checkpoints {
    fn check(&self, file: &FileMeta) -> KernelResult<()> {
        let [path, log] = [&file.location, &self.log].map(|url| Path::from_url_path(url.path()).ok());
        let is_inside = path.zip(log).is_some_and(|(path, log)| path.prefix_matches(&log));
        if is_inside && file.location.authority() == self.log.authority() {
            return Ok(());
        }
        Err(KernelError::generic("a checkpoint names a sidecar file outside the log's folder"))
    }
}

impl ParquetHandler for Checkpoints {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        predicate: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        files.iter().try_for_each(|file| self.check(file))?;
        self.inner.read_parquet_files(files, schema, predicate)
    }

    fn write_parquet_file(
        &self,
        location: Url,
        data: KernelResultIteratorStatic<Box<dyn EngineData>>,
    ) -> KernelResult<FileSize> {
        self.inner.write_parquet_file(location, data)
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        self.check(file)?;
        self.inner.read_parquet_footer(file)
    }
}
