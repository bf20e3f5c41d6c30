//! End-to-end tests of the command line.

mod chaos;
mod deployment;
mod browser;
mod doctor;
mod fleet;
mod ingest;
mod judge;
mod parsers;
mod processes;
mod run;
mod drafts;
mod filing;
mod ingest;
mod judge;
mod pages;
mod support;
