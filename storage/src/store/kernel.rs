//! delta_kernel's default engine, with one fault mended.
//!
//! That engine makes the URLs of listed files without escaping `%`, and so cannot read a log in a folder such as `a%20b`.

use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::{
    Engine, EvaluationHandler, FileMeta, FileSlice, JsonHandler, KernelResult, KernelResultIteratorStatic,
    ParquetHandler, StorageHandler,
};
use url::Url;

const LOG_FOLDER: &str = "/_delta_log/";

pub(super) struct Mended<T>(pub T);

impl<E: Engine> Engine for Mended<E> {
    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(Mended(self.0.storage_handler()))
    }

    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        self.0.evaluation_handler()
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        self.0.json_handler()
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        self.0.parquet_handler()
    }
}

impl StorageHandler for Mended<Arc<dyn StorageHandler>> {
    fn list_from(&self, path: &Url) -> KernelResult<KernelResultIteratorStatic<FileMeta>> {
        let files = self.0.list_from(path)?;
        let Some((table, _)) = path.path().rsplit_once(LOG_FOLDER) else { return Ok(files) };
        let table = table.to_owned();
        Ok(Box::new(files.map(move |file| {
            let mut file = file?;
            if let Some((_, name)) = file.location.path().rsplit_once(LOG_FOLDER) {
                let path = format!("{table}{LOG_FOLDER}{name}");
                file.location.set_path(&path);
            }
            Ok(file)
        })))
    }

    fn read_files(&self, files: Vec<FileSlice>) -> KernelResult<KernelResultIteratorStatic<Bytes>> {
        self.0.read_files(files)
    }

    fn copy_atomic(&self, from: &Url, to: &Url) -> KernelResult<()> {
        self.0.copy_atomic(from, to)
    }

    fn put(&self, path: &Url, data: Bytes, overwrite: bool) -> KernelResult<()> {
        self.0.put(path, data, overwrite)
    }

    fn head(&self, path: &Url) -> KernelResult<FileMeta> {
        self.0.head(path)
    }

    fn delete(&self, path: &Url) -> KernelResult<()> {
        self.0.delete(path)
    }
}
