//! End-to-end tests of the command line.

mod chaos;
mod deployment;
mod doctor;
mod fleet;
mod ingest;
mod judge;
mod parsers;
mod processes;
mod run;
mod support;
