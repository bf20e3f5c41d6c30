//! End-to-end tests of the command line.

mod doctor;
mod ingest;
mod judge;
mod support;
