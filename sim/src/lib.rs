//! A simulated CANN installation behind the C ABI.
