//! Objects that C code holds by pointer.

use std::ops::Deref;
use std::{process, ptr};

const LIVE: u64 = 0x4c49_5645_4143_4c21;

/// Aborts on use after destruction, where CANN would corrupt its heap, unless the memory has
/// already become another handle.
#[repr(C)]
pub struct Handle<T> {
    mark: u64,
    value: T,
}

impl<T> Handle<T> {
    pub fn create(value: T) -> *mut Self {
        Box::into_raw(Box::new(Self { mark: LIVE, value }))
    }

    /// # Safety
    /// `handle` is null or came from `create`, and is not used again.
    pub unsafe fn destroy(handle: *const Self) -> Option<T> {
        // SAFETY: the caller hands over a box that `create` made.
        unsafe {
            handle.as_ref()?.check();
            let mut owned = Box::from_raw(handle.cast_mut());
            ptr::write_volatile(&raw mut owned.mark, 0);
            Some(owned.value)
        }
    }

    fn check(&self) {
        if self.mark != LIVE {
            eprintln!("simulated CANN: a handle was used after it was destroyed or consumed");
            process::abort();
        }
    }
}

impl<T> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.check();
        &self.value
    }
}
