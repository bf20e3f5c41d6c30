//! End-to-end tests of the command line.

mod aside;
mod browser;
mod chaos;
mod deployment;
mod corpus;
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
mod run;
mod speed;
mod support;
