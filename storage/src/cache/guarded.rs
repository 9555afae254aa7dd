//! A segment's data file, and whether anything but this cache has changed it.
//!
//! The system updates a file's size or time before it changes the bytes. So if they are as Tarn left them, whatever was
//! read from the file until now was sound.

use std::fs::File;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, SystemTime};

use parking_lot::RwLock;

use super::trap::Trap;

/// A file's time is set back by this after each write, so that even a coarse clock gives a later write another.
const BACKDATING: Duration = Duration::from_secs(4);

pub struct GuardedFile {
    pub file: File,
    /// The ledger's time at the last lookup of one of the entries.
    pub last_use: AtomicU64,
    expected: RwLock<Expected>,
    is_damaged: AtomicBool,
}

struct Expected {
    least_len: u64,
    /// `None` while Tarn is appending.
    modified: Option<SystemTime>,
    /// `None` once the file is no longer mapped.
    trap: Option<Trap>,
}

impl GuardedFile {
    pub fn new(file: File, trap: Trap) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let expected = Expected { least_len: metadata.len(), modified: Some(metadata.modified()?), trap: Some(trap) };
        Ok(Self { file, last_use: AtomicU64::new(0), expected: RwLock::new(expected), is_damaged: false.into() })
    }

    /// Asks the system. Once the answer is no, it stays so.
    pub fn is_intact(&self) -> bool {
        let expected = self.expected.read();
        let is_unchanged = |found: std::fs::Metadata| {
            found.len() >= expected.least_len && expected.modified.is_none_or(|at| found.modified().ok() == Some(at))
        };
        let is_intact =
            !expected.trap.as_ref().is_some_and(Trap::is_sprung) && self.file.metadata().is_ok_and(is_unchanged);
        if !is_intact && !self.is_damaged.swap(true, SeqCst) {
            tracing::warn!("a cache file has been changed or cannot be read; its entries will be fetched again");
        }
        !self.is_known_damaged()
    }

    pub fn is_known_damaged(&self) -> bool {
        self.is_damaged.load(SeqCst)
    }

    /// Takes a last look, before the file is unmapped. Returns whether it was intact.
    pub fn unmap(&self) -> bool {
        let is_intact = self.is_intact();
        self.expected.write().trap = None;
        is_intact
    }

    /// Runs `write`, and takes what it does to the file as sound. Gives `None`, having done nothing, if the file is
    /// damaged or another program has it open.
    pub fn append(&self, write: impl FnOnce() -> io::Result<()>) -> Option<io::Result<()>> {
        let _lease = lease::Lease::take(&self.file).filter(|_| self.is_intact())?;
        self.expected.write().modified = None;
        let written = write();
        let _ = self.file.set_modified(SystemTime::now() - BACKDATING);
        match self.file.metadata().and_then(|metadata| Ok((metadata.len(), metadata.modified()?))) {
            Ok((len, modified)) => {
                let mut expected = self.expected.write();
                (expected.least_len, expected.modified) = (len.max(expected.least_len), Some(modified));
            }
            Err(_) => self.is_damaged.store(true, SeqCst),
        }
        Some(written)
    }
}

#[cfg(target_os = "linux")]
mod lease {
    use std::ffi::c_int;
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;

    const F_SETSIG: c_int = 10;

    /// Makes other programs wait to open or truncate a file, since a change of theirs would pass for part of Tarn's.
    pub struct Lease<'a>(&'a File);

    impl<'a> Lease<'a> {
        /// Gives `None` if another has the file open. On a file system that has no leases, it holds nobody up.
        pub fn take(file: &'a File) -> Option<Self> {
            // The holder is told of whoever waits by a signal. The usual one would end the process, and this does nothing.
            let outcome =
                control(file, F_SETSIG, libc::SIGURG).and_then(|()| control(file, libc::F_SETLEASE, libc::F_WRLCK));
            (!outcome.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)).then(|| Self(file))
        }
    }

    impl Drop for Lease<'_> {
        fn drop(&mut self) {
            let _ = control(self.0, libc::F_SETLEASE, libc::F_UNLCK);
        }
    }

    fn control(file: &File, command: c_int, value: c_int) -> io::Result<()> {
        // SAFETY: the file is open, and these commands take a number.
        if unsafe { libc::fcntl(file.as_raw_fd(), command, value) } == 0 {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod lease {
    pub struct Lease;

    impl Lease {
        pub fn take(_: &std::fs::File) -> Option<Self> {
            Some(Self)
        }
    }
}
