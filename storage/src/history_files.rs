//! The folder in the lake where servers keep their query history. What the files hold is the server's business.

use futures::executor::block_on;
use tarn_types::{Error, Result};
use url::Url;

use crate::Lake;
use crate::store::{local_path, subfolder};

/// One of the files, which its server may still write again, longer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HistoryFile {
    pub name: String,
    pub size: u64,
}

impl Lake {
    /// Whether the lake is a local folder, where a request costs no money and no round trip.
    pub fn is_local(&self) -> bool {
        local_path(self.store.root()).is_some()
    }

    /// In the order of their names.
    pub fn history_files(&self) -> Result<Vec<HistoryFile>> {
        let listed = self.store.files_under(&self.history_folder())?.into_iter();
        let mut files: Vec<_> = listed
            .filter_map(|file| Some(HistoryFile { name: file.location.filename()?.to_owned(), size: file.size }))
            .collect();
        files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }

    /// `None` if it has been deleted.
    pub fn read_history_file(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.store.get(&self.history_file(name)?)?.map(Vec::from))
    }

    /// Creates or replaces a file, all at once.
    pub fn write_history_file(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        // A write would bring back a lake that has been deleted, or hide that its disk is not mounted.
        if local_path(self.store.root()).is_some_and(|root| !root.is_dir()) {
            return Ok(());
        }
        let _runtime = self.store.runtime().enter();
        block_on(self.store.put_whole(&self.history_file(name)?, bytes.into()))
    }

    pub fn delete_history_files(&self, files: &[HistoryFile]) -> Result<()> {
        let paths = files.iter().map(|file| self.store.path(&self.history_file(&file.name)?));
        self.store.delete(&self.history_folder(), paths.collect::<Result<_>>()?)
    }

    fn history_folder(&self) -> Url {
        subfolder(&subfolder(self.store.root(), "_tarn"), "history")
    }

    fn history_file(&self, name: &str) -> Result<Url> {
        let mut url = self.history_folder();
        url.path_segments_mut().map_err(|()| Error::internal("the lake has no path"))?.pop_if_empty().push(name);
        Ok(url)
    }
}
