//! An allocator for an instance that lives for one request. Small allocations are cut from a fixed
//! arena, which spares a usual request both the allocator's bookkeeping and growing its memory,
//! a system call for the host. Large ones, and all once the arena is used up, go to the system's.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};

const SIZE: usize = 192 << 10;
const LARGEST: usize = 64 << 10;

/// In this order, so that `used` dirties no page of its own.
#[repr(C)]
struct Arena {
    used: Cell<usize>,
    bytes: UnsafeCell<[u8; SIZE]>,
}

// SAFETY: this module is built only for WebAssembly without threads.
unsafe impl Sync for Arena {}

#[global_allocator]
static ARENA: Arena = Arena { bytes: UnsafeCell::new([0; SIZE]), used: Cell::new(0) };

impl Arena {
    fn start(&self) -> *mut u8 {
        self.bytes.get().cast()
    }

    fn offset(&self, pointer: *mut u8) -> Option<usize> {
        Some(pointer.addr().wrapping_sub(self.start().addr())).filter(|&offset| offset < SIZE)
    }
}

// SAFETY: each block is aligned, lies within the arena, and begins at or after `used`, which stands
// past every live block. Any other pointer is the system allocator's, and goes back to it.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let free = self.start().addr() + self.used.get();
        let offset = self.used.get() + (free.wrapping_neg() & (layout.align() - 1));
        if layout.size() > LARGEST || offset + layout.size() > SIZE {
            // SAFETY: the caller's layout is passed on unchanged.
            return unsafe { System.alloc(layout) };
        }
        self.used.set(offset + layout.size());
        self.start().wrapping_add(offset)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        match self.offset(pointer) {
            Some(offset) if offset + layout.size() == self.used.get() => self.used.set(offset),
            Some(_) => {}
            // SAFETY: the system's allocator made it, with this layout.
            None => unsafe { System.dealloc(pointer, layout) },
        }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(offset) = self.offset(pointer) else {
            // SAFETY: as in `dealloc`.
            return unsafe { System.realloc(pointer, layout, size) };
        };
        if offset + layout.size() == self.used.get() && offset + size <= SIZE {
            self.used.set(offset + size);
            return pointer;
        }
        // SAFETY: the caller vouches for the size and alignment, and the two blocks are apart.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(pointer, layout.size().min(size));
            }
            moved
        }
    }
}
