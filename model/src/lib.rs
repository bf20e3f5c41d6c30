//! The words that all parts of the farm share.
