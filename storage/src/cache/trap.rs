//! Survives the signal that a mapping raises when its file has been truncated, or the disk cannot read a page.
//!
//! The handler puts zeros in place of the rest of the mapping, so that the access can complete, and notes that it did.

use std::ffi::{c_int, c_void};
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// A signal handler can take no lock, so the mappings are in a fixed table. It has room for many evicted segments.
static SLOTS: [Slot; 4096] = [const { Slot::free() }; 4096];
static INSTALLED: OnceLock<Installed> = OnceLock::new();

struct Installed {
    previous: libc::sigaction,
    page: usize,
}

struct Slot {
    /// Zero while the slot is free.
    start: AtomicUsize,
    end: AtomicUsize,
    is_sprung: AtomicBool,
}

impl Slot {
    const fn free() -> Self {
        Self { start: AtomicUsize::new(0), end: AtomicUsize::new(0), is_sprung: AtomicBool::new(false) }
    }

    fn holds(&self, address: usize) -> bool {
        // The second look at `start` shows that `end` is not that of the slot's next mapping.
        let start = self.start.load(SeqCst);
        start != 0 && (start..self.end.load(SeqCst)).contains(&address) && self.start.load(SeqCst) == start
    }
}

/// Covers one mapping until it is dropped.
pub struct Trap(&'static Slot);

impl Trap {
    /// # Safety
    ///
    /// `map` must be a whole mapping that outlives the trap, and whose readers can bear to find zeros.
    pub unsafe fn set(map: &[u8]) -> io::Result<Self> {
        INSTALLED.get_or_init(install);
        let start = map.as_ptr().addr();
        let slot = SLOTS.iter().find(|slot| slot.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok());
        let slot = slot.ok_or_else(|| io::Error::other("too many segments are mapped"))?;
        slot.is_sprung.store(false, SeqCst);
        slot.end.store(start + map.len(), SeqCst);
        Ok(Self(slot))
    }

    /// Whether the mapping may have shown zeros in place of the file's bytes.
    pub fn is_sprung(&self) -> bool {
        self.0.is_sprung.load(SeqCst)
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        self.0.end.store(0, SeqCst);
        self.0.start.store(0, SeqCst);
    }
}

pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn install() -> Installed {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` calls for.
    unsafe {
        let [mut action, mut previous] = std::mem::zeroed::<[libc::sigaction; 2]>();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, &mut previous);
        Installed { previous, page: page_size() }
    }
}

/// Returning repeats the access. If the fault is not a segment's, it then meets the handler that was there before.
extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let Some(Installed { previous, page }) = INSTALLED.get() else { return };
    // SAFETY: the system passes a valid `info`.
    let address = unsafe { (*info).si_addr() }.addr();
    if let Some(slot) = SLOTS.iter().find(|slot| slot.holds(address)) {
        slot.is_sprung.store(true, SeqCst);
        let (start, flags) = (address / page * page, libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the range is within a mapping that this thread is reading, so it is still the trap's to replace.
        let zeros = unsafe { libc::mmap(start as _, slot.end.load(SeqCst) - start, libc::PROT_READ, flags, -1, 0) };
        if zeros != libc::MAP_FAILED {
            return;
        }
    }
    // SAFETY: `previous` is what `sigaction` gave.
    unsafe { libc::sigaction(signal, previous, std::ptr::null_mut()) };
}
