//! The largest input that the farm takes.

/// Parameters of a first-phase function, without the last two.
pub const MAX_PARAMS: usize = 64;
/// CANN's own `MAX_DIM_NUM`.
pub const MAX_RANK: usize = 25;
pub const MAX_LIST_LENGTH: usize = 4096;
/// Entries of one tensor's `values`.
pub const MAX_VALUES: usize = 1 << 20;
/// Real contents of up to so many elements become `values`, and larger ones a blob.
pub const MAX_INLINE_VALUES: usize = 1 << 12;
/// Elements of a tensor whose recipe is a partition.
pub const MAX_PARTS: u64 = 1 << 24;
pub const MAX_TEXT_BYTES: usize = 4096;
/// One case as JSON.
pub const MAX_CASE_BYTES: usize = 16 << 20;
