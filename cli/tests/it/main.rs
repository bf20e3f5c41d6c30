//! End-to-end tests of the command line.

mod doctor;
mod fleet;
mod ingest;
mod judge;
mod processes;
mod run;
mod support;
