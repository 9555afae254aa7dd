//! Whole small files, such as the entries of a log: reading, creating, listing and deleting them. All of it blocks.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectMeta, ObjectStoreExt, PutMode};
use tarn_types::{Error, Result, SqlState};
use url::Url;

use super::{Store, is_absent, local_error, local_path, show};

/// How often a put is made while neither it nor reading back shows who holds the name.
const PUT_ATTEMPTS: u32 = 3;

impl Store {
    /// `None` if there is no such file.
    pub fn get(&self, file: &Url) -> Result<Option<Bytes>> {
        if let Some(local) = local_path(file) {
            return match std::fs::read(&local) {
                Err(error) if !is_absent(&error) => Err(local_error(&local, &error)),
                read => Ok(read.ok().map(Bytes::from)),
            };
        }
        let (objects, path) = (Arc::clone(&self.objects), self.path(file)?);
        self.wait(file, async move { found(async { objects.get(&path).await?.bytes().await }.await) })
    }

    pub fn exists(&self, file: &Url) -> Result<bool> {
        Ok(self.head(file)?.is_some())
    }

    /// `None` if there is no such file.
    pub fn head(&self, file: &Url) -> Result<Option<ObjectMeta>> {
        let (objects, path) = (Arc::clone(&self.objects), self.path(file)?);
        self.wait(file, async move { found(objects.head(&path).await) })
    }

    /// Durably creates a file, or returns false if another writer's has the name. `bytes` must hold a unique id.
    ///
    /// After an error with the state `TRANSACTION_RESOLUTION_UNKNOWN` the file may exist, now or later.
    pub fn put_if_absent(&self, file: &Url, bytes: &Bytes) -> Result<bool> {
        let (path, mut may_land) = (self.path(file)?, false);
        let mut attempt = 1;
        loop {
            let (objects, path, payload) = (Arc::clone(&self.objects), path.clone(), bytes.clone().into());
            let put = async move { Ok(objects.put_opts(&path, payload, PutMode::Create.into()).await) };
            let Err(failure) = self.wait(file, put)? else { return Ok(true) };
            let is_refusal = local_path(file).is_some()
                || matches!(failure, StoreError::PermissionDenied { .. } | StoreError::Unauthenticated { .. })
                || matches!(failure, StoreError::NotFound { .. } | StoreError::NotImplemented { .. });
            may_land |= !is_refusal;
            // Even "already exists" may be about this very put, which the client repeats when a reply is lost.
            let cause = match self.get(file) {
                Ok(Some(stored)) if stored == bytes => return sync_folder(file).map_err(|cause| unknown(file, &cause)),
                Ok(Some(_)) => return Ok(false),
                Ok(None) if !may_land => return Err(self.write_error(file, &failure)),
                Ok(None) => self.write_error(file, &failure),
                Err(cause) => cause,
            };
            if attempt == PUT_ATTEMPTS {
                return Err(unknown(file, &cause));
            }
            std::thread::sleep(Duration::from_millis(50) * attempt);
            attempt += 1;
        }
    }

    /// Deletes files, of which some may be gone already.
    pub fn delete(&self, folder: &Url, files: Vec<Path>) -> Result<()> {
        // The client refuses the names under which it stages local files, and a crash leaves some behind.
        let is_staged = |file: &Path| folder.scheme() == "file" && staged_for(file.as_ref()).is_some();
        let (staged, files): (Vec<Path>, Vec<Path>) = files.into_iter().partition(is_staged);
        for file in staged.iter().map(|file| format!("/{file}")) {
            match std::fs::remove_file(&file) {
                Err(error) if !is_absent(&error) => return Err(self.write_error(folder, &error)),
                _ => {}
            }
        }
        let deleted = self.objects.delete_stream(futures::stream::iter(files).map(Ok).boxed());
        let outcome = deleted.map(|outcome| found(outcome).map(drop)).try_collect::<()>();
        self.wait(folder, async move { Ok(outcome.await) })?.map_err(|error| self.write_error(folder, &error))
    }

    /// The files at any depth in `folder`.
    pub fn files_under(&self, folder: &Url) -> Result<Vec<ObjectMeta>> {
        self.wait(folder, self.objects.list(Some(&self.path(folder)?)).try_collect())
    }

    /// Says why `url` could not be written.
    pub fn write_error(&self, url: &Url, cause: &(dyn std::error::Error + 'static)) -> Error {
        let error = self.error(url, cause);
        let is_full =
            ["No space left", "quota exceeded", "StorageFull"].iter().any(|text| error.message.contains(text));
        let state = if is_full { SqlState::DISK_FULL } else { error.state };
        let reworded = Error::new(state, error.message.replacen("read \"", "write \"", 1));
        error.hint.iter().fold(reworded, |reworded, hint| reworded.hint(hint.replace("may read", "may write")))
    }
}

/// The name that a local file will have once it is complete, if it is still being written under this one.
pub(crate) fn staged_for(name: &str) -> Option<&str> {
    let (name, number) = name.rsplit_once('#')?;
    (!number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())).then_some(name)
}

/// For the error of a step that comes before the commit proper. Whatever became of it, the transaction has failed.
pub(crate) fn before_commit(error: Error) -> Error {
    if error.state != SqlState::TRANSACTION_RESOLUTION_UNKNOWN {
        return error;
    }
    let failed = Error::new(SqlState::IO_ERROR, "could not write to the lake");
    error.detail.iter().fold(failed, Error::detail).hint("The transaction has not been committed.")
}

fn found<T>(outcome: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match outcome {
        Err(StoreError::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// A local put that failed after linking its file may have left the name in memory only.
fn sync_folder(file: &Url) -> Result<bool> {
    if let Some(folder) = local_path(file).as_deref().and_then(std::path::Path::parent) {
        std::fs::File::open(folder).and_then(|open| open.sync_all()).map_err(|error| local_error(folder, &error))?;
    }
    Ok(true)
}

fn unknown(file: &Url, cause: &Error) -> Error {
    Error::new(
        SqlState::TRANSACTION_RESOLUTION_UNKNOWN,
        format!("could not tell whether \"{}\" was written", show(file)),
    )
    .detail(format!("The cause: {}.", cause.message))
    .hint("The transaction may have been committed. Look before you repeat it.")
}
