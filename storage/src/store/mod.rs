//! Where a lake's files are: a local folder or a bucket, behind one interface whose errors name their cause.

mod claim;
mod counted;
mod executor;
mod failure;
mod kernel;
mod locations;
mod objects;
mod put;
mod remote;

use std::collections::{HashMap, HashSet};
use std::fs::DirEntry;
use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::Engine;
use delta_kernel_default_engine::DefaultEngineBuilder;
use delta_kernel_default_engine::executor::TaskExecutor;
use futures::{FutureExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore};
use parking_lot::Mutex;
use tarn_types::{Error, Result, SqlState};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use url::Url;

pub(crate) use claim::Claim;
pub(crate) use executor::block_on;
pub(crate) use failure::{guard, local_error, show};
pub(crate) use locations::Stores;
pub(crate) use objects::{before_commit, staged_for};
pub(crate) use put::Piece;

/// Environment variables, by name.
pub(crate) type Variables = HashMap<String, String>;

/// Enough to hide a bucket's latency, and far below the usual limit on open files.
const READS_IN_FLIGHT: usize = 64;
/// How many of a log's files the kernel reads at once. It takes about 2 MB for each, however small.
const LOCAL_LOG_READS: NonZeroUsize = NonZeroUsize::new(2).unwrap();
const REMOTE_LOG_READS: NonZeroUsize = NonZeroUsize::new(32).unwrap();

/// A file system or a bucket. Its files are named by URL.
pub(crate) struct Store {
    /// The lake's folder, ending in a slash.
    root: Url,
    objects: Arc<dyn ObjectStore>,
    kernel: Box<dyn Engine>,
    executor: Arc<executor::Executor>,
    runtime: Handle,
    reads: Semaphore,
    /// The files of open transactions.
    claimed: Mutex<HashSet<Url>>,
    /// Held while a checkpoint is written. Each takes memory for all its table's files, the removed ones too.
    pub checkpointing: Mutex<()>,
    /// What must never appear in an error.
    secrets: Vec<String>,
}

impl Store {
    /// Creates a local folder if it is absent. A bucket is not contacted.
    pub fn open(location: &str, variables: &Variables, instance_credentials: bool, runtime: Handle) -> Result<Self> {
        let root = parse_location(location)?;
        let (objects, secrets) = match root.scheme() {
            "file" => (Arc::new(LocalFileSystem::new().with_fsync(true)) as Arc<dyn ObjectStore>, Vec::new()),
            _ => remote::connect(&root, variables, instance_credentials)?,
        };
        Ok(Self::over(root, Arc::new(counted::Counted(objects)), secrets, runtime))
    }

    pub fn over(root: Url, objects: Arc<dyn ObjectStore>, secrets: Vec<String>, runtime: Handle) -> Self {
        let executor = Arc::new(executor::Executor::new(runtime.clone()));
        let kernel = DefaultEngineBuilder::new(Arc::clone(&objects))
            .with_task_executor(Arc::clone(&executor))
            .with_buffer_size(if root.scheme() == "file" { LOCAL_LOG_READS } else { REMOTE_LOG_READS })
            .build();
        let reads = Semaphore::new(READS_IN_FLIGHT);
        Self {
            root,
            objects,
            kernel: Box::new(kernel::Mended(kernel)),
            executor,
            runtime,
            reads,
            claimed: Mutex::default(),
            checkpointing: Mutex::default(),
            secrets,
        }
    }

    pub fn root(&self) -> &Url {
        &self.root
    }

    /// The way for delta_kernel to reach this store. Calls that use it block.
    pub fn kernel(&self) -> &dyn Engine {
        self.kernel.as_ref()
    }

    pub fn runtime(&self) -> &Handle {
        &self.runtime
    }

    /// Reads ranges of a file. Ranges that lie close together share a request.
    pub async fn read(&self, file: &Url, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let path = self.path(file)?;
        let _permit = self.reads.acquire().await;
        // Cutting a short reply into the ranges that shared its request can panic.
        let parts = AssertUnwindSafe(self.objects.get_ranges(&path, ranges)).catch_unwind().await;
        let parts = parts.map_err(|_| failure::truncated(file))?.map_err(|error| self.error(file, &error))?;
        if parts.iter().zip(ranges).any(|(part, range)| (part.len() as u64) < range.end - range.start) {
            return Err(failure::truncated(file));
        }
        Ok(parts)
    }

    /// The names of the folders directly inside `folder`. Blocks.
    pub fn folders(&self, folder: &Url) -> Result<Vec<String>> {
        if let Some(local) = local_path(folder) {
            // Only a link needs a call of its own to tell what it is.
            let is_folder = |entry: &DirEntry| {
                entry.file_type().is_ok_and(|ty| ty.is_dir() || (ty.is_symlink() && entry.path().is_dir()))
            };
            return local_names_of(&local, is_folder);
        }
        let (objects, path) = (Arc::clone(&self.objects), self.path(folder)?);
        let folders = self.wait(folder, async move { objects.list_with_delimiter(Some(&path)).await })?.common_prefixes;
        Ok(folders.iter().filter_map(|folder| Some(folder.filename()?.to_owned())).collect())
    }

    /// The files directly inside `folder` whose names sort after `after`. Blocks.
    pub fn files_after(&self, folder: &Url, after: &str) -> Result<Vec<ObjectMeta>> {
        let path = self.path(folder)?;
        let depth = path.parts().count() + 1;
        let listing = self.objects.list_with_offset(Some(&path), &path.clone().join(after));
        let mut files: Vec<ObjectMeta> = self.wait(folder, listing.try_collect())?;
        files.retain(|file| file.location.parts().count() == depth);
        Ok(files)
    }

    fn wait<T: Send + 'static>(
        &self,
        url: &Url,
        request: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> Result<T> {
        // A client panics on a setting that cannot go into a request, such as a key with a line break.
        guard(
            || self.executor.block_on(request).map_err(|error| self.error(url, &error)),
            |_| failure::bad_request(url),
        )
    }

    /// Refuses a URL in another store, where the same path would name an unrelated file.
    pub fn path(&self, url: &Url) -> Result<Path> {
        let family = |url: &Url| remote::Cloud::of(url.scheme());
        let same_kind =
            url.scheme() == self.root.scheme() || (family(url).is_some() && family(url) == family(&self.root));
        if !same_kind || url.authority() != self.root.authority() {
            return Err(Error::unsupported(format_args!("reading \"{}\" from outside the lake's store", show(url))));
        }
        Path::from_url_path(url.path()).map_err(|error| self.error(url, &error))
    }

    /// Says why `url` could not be read.
    pub fn error(&self, url: &Url, cause: &(dyn std::error::Error + 'static)) -> Error {
        failure::explain(url, cause, &self.secrets)
    }
}

/// The URL of the folder `name` inside `folder`, with the name escaped.
pub(crate) fn subfolder(folder: &Url, name: &str) -> Url {
    let mut url = folder.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend([name, ""]);
    }
    url
}

pub(crate) fn local_path(url: &Url) -> Option<std::path::PathBuf> {
    (url.scheme() == "file").then(|| url.to_file_path().ok()).flatten()
}

/// Whether an error only says that nothing is, or could be, at a path.
pub(crate) fn is_absent(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename)
}

/// The names in a local folder, of which an absent one has none.
pub(crate) fn local_names(folder: &std::path::Path) -> Result<Vec<String>> {
    local_names_of(folder, |_| true)
}

fn local_names_of(folder: &std::path::Path, wanted: fn(&DirEntry) -> bool) -> Result<Vec<String>> {
    let name = |entry: DirEntry| entry.file_name().into_string().ok().filter(|_| wanted(&entry));
    let names =
        std::fs::read_dir(folder).and_then(|entries| entries.filter_map(|entry| entry.map(name).transpose()).collect());
    names.or_else(|error| if is_absent(&error) { Ok(Vec::new()) } else { Err(local_error(folder, &error)) })
}

fn parse_location(location: &str) -> Result<Url> {
    let invalid = |reason: &str| Error::new(SqlState::CONFIG_FILE_ERROR, format!("invalid lake location: {reason}"));
    let folder = if location.contains("://") {
        let mut url = Url::parse(location).map_err(|error| invalid(&error.to_string()))?;
        if url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err(invalid("it has a password, a query or a fragment")
                .hint("Give credentials through environment variables."));
        }
        let Some(folder) = local_path(&url) else {
            url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
            return Ok(url);
        };
        folder
    } else {
        location.into()
    };
    let folder = std::fs::create_dir_all(&folder).and_then(|()| folder.canonicalize()).map_err(|error| {
        Error::new(SqlState::IO_ERROR, format!("could not open lake folder \"{}\": {error}", folder.display()))
    })?;
    Url::from_directory_path(folder).map_err(|()| invalid("it is not a path"))
}
