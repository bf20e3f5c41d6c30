//! End-to-end tests of the command line.

mod aside;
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
mod ingest;
mod judge;
mod pages;
mod parsers;
mod processes;
mod released;
mod run;
mod speed;
mod support;
mod vector_core;
