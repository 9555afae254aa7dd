//! The allocator, and how a crowd of threads is kept from taking much memory.
//!
//! mimalloc gives each thread a few megabytes of its own, on huge pages, which are resident as soon as one byte is
//! used. That is right for workers. But there is a blocking thread for each session that plans or commits, so beyond
//! the first few they get ordinary pages.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::NonNull;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::{Arena, ExternalMemory, Heap, MiMalloc, sys};

#[global_allocator]
static ALLOCATOR: AcrossHeaps = AcrossHeaps;

/// mimalloc, which by itself refuses to resize a block that a thread with another heap allocated.
struct AcrossHeaps;

// SAFETY: every block is mimalloc's, and each method passes on what its caller guarantees.
unsafe impl GlobalAlloc for AcrossHeaps {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: a refusal leaves the block as it was. The caller guarantees that `size` suits the alignment, and a new
        // block overlaps no other.
        unsafe {
            let resized = MiMalloc.realloc(block, layout, size);
            if !resized.is_null() {
                return resized;
            }
            let moved = MiMalloc.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                MiMalloc.dealloc(block, layout);
            }
            moved
        }
    }
}

/// Absent if the system refuses the address space, which is all that it takes until it is used.
static ORDINARY_PAGES: LazyLock<Option<Heap>> = LazyLock::new(|| {
    // A heap that has filled its arena fails, so that is larger than the machine's memory.
    let len = (crate::machine::memory_limit() as usize * 2).max(16 << 30);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping overlaps nothing.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    let start = NonNull::new(start).filter(|start| start.as_ptr() != libc::MAP_FAILED)?;
    #[cfg(target_os = "linux")]
    // SAFETY: the range is that of the mapping, and the advice changes none of its bytes.
    unsafe {
        libc::madvise(start.as_ptr(), len, libc::MADV_NOHUGEPAGE)
    };
    let kind = ExternalMemory { exclusive: true, committed: true, zeroed: true, pinned: false, numa_node: None };
    // SAFETY: the mapping comes straight from the system, is writable and zero, and is never unmapped.
    Heap::try_new_in_arena(unsafe {
        Arena::from_external_memory(NonNull::slice_from_raw_parts(start.cast(), len), kind)
    }?)
});

/// Gives ordinary pages to each of a runtime's threads that starts while there are `few` already.
pub fn economize(runtime: &mut tokio::runtime::Builder, few: usize) {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    runtime.on_thread_stop(|| _ = THREADS.fetch_sub(1, Relaxed)).on_thread_start(move || {
        if THREADS.fetch_add(1, Relaxed) >= few
            && let Some(heap) = &*ORDINARY_PAGES
        {
            // SAFETY: the heap is never dropped, and the part of it that is made the default is this thread's own.
            unsafe { sys::mi_theap_set_default(sys::mi_heap_get_theap(heap.as_ptr())) };
        }
    });
}

/// Gives the system this thread's free memory, and what belongs to no thread.
pub fn release() {
    mimalloc::collect(true);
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
