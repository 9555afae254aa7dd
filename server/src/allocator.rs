//! The allocator, and how a crowd of threads is kept from taking much memory.
//!
//! mimalloc gives each thread several megabytes of its own. That is right for workers. But there is a blocking thread
//! for each session that plans or commits, so beyond the first few they share the system's allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::{MiMalloc, sys};

#[global_allocator]
static ALLOCATOR: ByThread = ByThread;

thread_local! {
    static IS_IN_CROWD: Cell<bool> = const { Cell::new(false) };
}

/// A block comes from its thread's allocator, and any thread gives it back to that one.
struct ByThread;

fn is_mimallocs(block: *mut u8) -> bool {
    // SAFETY: this looks any address up, and reads nothing at it.
    unsafe { sys::mi_any_heap_contains(block.cast()) }
}

// SAFETY: each method passes on what its caller guarantees, and a block only to the allocator that made it.
unsafe impl GlobalAlloc for ByThread {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { if IS_IN_CROWD.get() { System.alloc(layout) } else { MiMalloc.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { if IS_IN_CROWD.get() { System.alloc_zeroed(layout) } else { MiMalloc.alloc_zeroed(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { if is_mimallocs(block) { MiMalloc.dealloc(block, layout) } else { System.dealloc(block, layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        unsafe {
            if is_mimallocs(block) {
                MiMalloc.realloc(block, layout, size)
            } else {
                System.realloc(block, layout, size)
            }
        }
    }
}

/// Gives the system's allocator to each of a runtime's threads that starts while there are `few` already.
pub fn economize(runtime: &mut tokio::runtime::Builder, few: usize) {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    // By default it has eight arenas for each core, and each keeps the most that it has ever held.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt takes no pointer.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, (few / 4).max(1) as libc::c_int)
    };
    runtime.on_thread_start(move || IS_IN_CROWD.set(THREADS.fetch_add(1, Relaxed) >= few));
    runtime.on_thread_stop(|| _ = THREADS.fetch_sub(1, Relaxed));
}

/// Gives the system this thread's free memory, and what belongs to no thread.
pub fn release() {
    mimalloc::collect(true);
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: malloc_trim has no preconditions.
    unsafe {
        libc::malloc_trim(0)
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_grows_on_either_kind_of_thread() {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        economize(&mut builder, 0);
        let (runtime, mut numbers) = (builder.build().unwrap(), vec![0]);
        let grown = runtime.spawn_blocking(move || {
            numbers.extend(1..100);
            numbers
        });
        let mut numbers = runtime.block_on(grown).unwrap();
        numbers.extend(100..10_000);
        assert!(numbers.into_iter().eq(0..10_000));
    }
}
