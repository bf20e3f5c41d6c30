//! Drafts, C++ reproducers, tracker clients and sanitizer logs.
