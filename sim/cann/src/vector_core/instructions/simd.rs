//! Runs a loop with the widest vectors that the processor has.

/// Compiles `work` a second time for AVX2, which reaches only what is inlined into it. It should
/// own what it captures, since a value behind a reference may be read again for every lane.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,f16c")]
        fn wide<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[inline(never)]
        fn baseline<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c") {
            // SAFETY: the processor has the features.
            unsafe { wide(work) }
        } else {
            baseline(work)
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    work()
}
