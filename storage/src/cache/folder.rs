//! The cache's folder: its lock, and the names of its files.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// The version of the segment files and of the column encodings inside them. Any change to either raises it.
const FORMAT_VERSION: u32 = 1;
const PREFIX: &str = "tarn-segment-";
const MOST_SERVERS: usize = 64;

/// A folder that no other cache is using. It may hold other people's files, which are left alone.
pub struct Folder {
    pub path: PathBuf,
    lock: File,
}

impl Folder {
    /// Locks `path`, or else the first of its subfolders `server-2`, `server-3` and so on that is free.
    pub fn lock(path: &Path) -> io::Result<Self> {
        let subfolders = (2..=MOST_SERVERS).map(|server| path.join(format!("server-{server}")));
        for candidate in std::iter::once(path.to_owned()).chain(subfolders) {
            DirBuilder::new().recursive(true).mode(0o700).create(&candidate)?;
            match take_lock(&candidate) {
                Ok(lock) => {
                    if candidate != path {
                        tracing::warn!(
                            "another server is using {}; caching in {}",
                            path.display(),
                            candidate.display()
                        );
                    }
                    return Ok(Self { path: candidate, lock });
                }
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Err(io::Error::other(format!("{MOST_SERVERS} other servers are using it")))
    }

    /// Makes and locks the folder again if it has been deleted.
    pub fn restore(&mut self) -> io::Result<()> {
        if !is_linked(&self.lock) {
            if !self.path.exists() {
                DirBuilder::new().mode(0o700).create(&self.path)?;
            }
            self.lock = take_lock(&self.path)?;
        }
        Ok(())
    }

    /// The paths of a segment's data and of its records.
    pub fn paths(&self, id: u64) -> [PathBuf; 2] {
        ["data", "index"].map(|extension| self.path.join(format!("{PREFIX}v{FORMAT_VERSION}-{id:08}.{extension}")))
    }

    /// The segments that are here, oldest first. Those of other versions, and halves of segments, are deleted.
    pub fn segments(&self) -> io::Result<Vec<u64>> {
        let mut ids = Vec::new();
        for file in fs::read_dir(&self.path)? {
            let path = file?.path();
            let Some(name) = path.file_stem().and_then(|stem| stem.to_str()?.strip_prefix(PREFIX)) else { continue };
            let id = name.rsplit('-').next().and_then(|id| id.parse::<u32>().ok()).map(u64::from);
            match id.map(|id| (id, self.paths(id))) {
                Some((id, paths)) if paths.contains(&path) && paths.iter().all(|path| path.exists()) => ids.push(id),
                _ => unlink(&path),
            }
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    pub fn remove_segment(&self, id: u64) {
        // Once the lock is gone, the names may be another server's.
        if is_linked(&self.lock) {
            self.paths(id).iter().for_each(|path| unlink(path));
        }
    }

    pub fn free_bytes(&self) -> io::Result<u64> {
        let mut stats = MaybeUninit::<libc::statvfs>::uninit();
        // SAFETY: the file is open, and `stats` has room for the answer.
        if unsafe { libc::fstatvfs(self.lock.as_raw_fd(), stats.as_mut_ptr()) } != 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the call succeeded, so it filled `stats`.
        let stats = unsafe { stats.assume_init() };
        Ok((u128::from(stats.f_bavail) * u128::from(stats.f_frsize)) as u64)
    }
}

/// Options for a file that only its owner can read, since it holds the lake's data.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600);
    options
}

/// Whether an open file still has a name.
pub fn is_linked(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.nlink() > 0)
}

fn take_lock(folder: &Path) -> Result<File, TryLockError> {
    let file = private_file().create(true).open(folder.join("tarn.lock")).map_err(TryLockError::Error)?;
    file.try_lock().map(|()| file)
}

fn unlink(path: &Path) {
    if let Err(error) = fs::remove_file(path)
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!("could not remove cache file {}: {error}", path.display());
    }
}
