//! End-to-end tests of the command line.

mod aside;
mod bad_host;
mod browser;
mod chaos;
mod corpus;
mod coverage;
mod deployment;
mod doctor;
mod drafts;
mod filing;
mod findings;
mod fleet;
mod hard_days;
mod ingest;
mod judge;
mod pages;
mod parsers;
mod processes;
mod recordings;
mod released;
mod run;
mod speed;
mod support;
mod triage;
mod vector_core;
