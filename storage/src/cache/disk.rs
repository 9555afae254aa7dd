//! Batches of reads and writes, through io_uring where it is allowed and one system call at a time elsewhere.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::sync::Once;

/// Which system calls the cache reads and writes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IoMode {
    /// io_uring, falling back to [`Self::Plain`] where it is blocked.
    Ring,
    /// `pread` and `pwrite`.
    Plain,
}

/// One read or write. It borrows its file and its memory, and keeps track of what is left to do.
pub struct Transfer<'a> {
    file: &'a File,
    offset: u64,
    memory: *mut u8,
    len: usize,
    is_write: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Transfer<'a> {
    pub fn read(file: &'a File, offset: usize, target: &'a mut [MaybeUninit<u8>]) -> Self {
        let (memory, len) = (target.as_mut_ptr().cast(), target.len());
        Self { file, offset: offset as u64, memory, len, is_write: false, borrow: PhantomData }
    }

    pub fn write(file: &'a File, offset: usize, source: &'a [u8]) -> Self {
        let (memory, len) = (source.as_ptr().cast_mut(), source.len());
        Self { file, offset: offset as u64, memory, len, is_write: true, borrow: PhantomData }
    }

    fn advance(&mut self, done: usize) {
        self.offset += done as u64;
        self.memory = self.memory.wrapping_add(done);
        self.len -= done;
    }

    /// Does what is left with plain system calls.
    fn finish(mut self) -> io::Result<()> {
        while self.len > 0 {
            let (fd, memory, offset) = (self.file.as_raw_fd(), self.memory.cast(), self.offset as libc::off_t);
            let len = self.len.min(LARGEST_CALL);
            // SAFETY: `memory` points to `len` borrowed bytes, which for a read are borrowed mutably.
            let done = unsafe {
                if self.is_write { libc::pwrite(fd, memory, len, offset) } else { libc::pread(fd, memory, len, offset) }
            };
            match done {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                1.. => self.advance(done as usize),
                _ => match io::Error::last_os_error() {
                    error if error.kind() == io::ErrorKind::Interrupted => {}
                    error => return Err(error),
                },
            }
        }
        Ok(())
    }
}

/// Systems refuse or shorten a call for much more than this.
const LARGEST_CALL: usize = 1 << 30;

/// One thread's access to the disk.
pub struct Disk {
    ring: Option<ring::Ring>,
}

impl Disk {
    pub fn new(mode: IoMode) -> Self {
        let ring = (mode == IoMode::Ring).then(ring::Ring::new);
        Self { ring: ring.and_then(|ring| ring.inspect_err(report_fallback).ok()) }
    }

    /// Runs the transfers, in any order, and gives the outcome of each.
    pub fn run(&mut self, mut transfers: Vec<Transfer<'_>>) -> Vec<io::Result<()>> {
        if let Some(ring) = self.ring.take() {
            self.ring = ring.run(&mut transfers).inspect_err(report_fallback).ok();
        }
        // This also completes what the ring cut short, and finds out why the rest failed.
        transfers.into_iter().map(Transfer::finish).collect()
    }
}

fn report_fallback(error: &io::Error) {
    static REPORTED: Once = Once::new();
    REPORTED.call_once(|| tracing::info!("io_uring is not available ({error}); the cache uses plain reads and writes"));
}

#[cfg(target_os = "linux")]
mod ring {
    use std::io;
    use std::os::fd::AsRawFd;

    use io_uring::{IoUring, opcode, squeue, types};

    use super::{LARGEST_CALL, Transfer};

    const DEPTH: usize = 64;

    pub struct Ring(IoUring);

    impl Ring {
        pub fn new() -> io::Result<Self> {
            IoUring::new(DEPTH as u32).map(Self)
        }

        /// Tries each transfer once. On an error the ring is dropped, with nothing left in the kernel's hands.
        pub fn run(mut self, transfers: &mut [Transfer<'_>]) -> io::Result<Self> {
            let (mut queued, mut completed) = (0, 0);
            while completed < transfers.len() {
                while queued < transfers.len().min(completed + DEPTH) {
                    let request = request(&transfers[queued]).user_data(queued as u64);
                    // SAFETY: the transfer borrows its file and memory, and this function does not return while the
                    // kernel holds the request.
                    if unsafe { self.0.submission().push(&request) }.is_err() {
                        break;
                    }
                    queued += 1;
                }
                if let Err(error) = self.0.submit_and_wait(queued - completed)
                    && error.kind() != io::ErrorKind::Interrupted
                    && self.0.submission().len() == queued - completed
                {
                    return Err(error);
                }
                for completion in self.0.completion() {
                    transfers[completion.user_data() as usize].advance(completion.result().max(0) as usize);
                    completed += 1;
                }
            }
            Ok(self)
        }
    }

    fn request(transfer: &Transfer<'_>) -> squeue::Entry {
        let (fd, len) = (types::Fd(transfer.file.as_raw_fd()), transfer.len.min(LARGEST_CALL) as u32);
        if transfer.is_write {
            opcode::Write::new(fd, transfer.memory, len).offset(transfer.offset).build()
        } else {
            opcode::Read::new(fd, transfer.memory, len).offset(transfer.offset).build()
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod ring {
    use std::io;

    pub enum Ring {}

    impl Ring {
        pub fn new() -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn run(self, _: &mut [super::Transfer<'_>]) -> io::Result<Self> {
            match self {}
        }
    }
}
