//! The process that calls CANN.
