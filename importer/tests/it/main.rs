//! The importer on pages, programs, packages and case files written for these tests.

mod derived;
mod examples;
mod package;
mod pages;
mod phrases;
mod seeds;
mod support;
mod tables;
mod vendor;
