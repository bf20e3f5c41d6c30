//! The files that the binary carries, each table sorted by name.

pub struct Embedded {
    /// The file's stem.
    pub name: &'static str,
    pub file: &'static str,
    pub text: &'static str,
}

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));
