//! The importer on pages, programs, packages and case files written for these tests.

mod axes;
mod carrying;
mod choices;
mod conventions;
mod definitions;
mod derived;
mod doubts;
mod examples;
mod layouts;
mod mentions;
mod package;
mod pages;
mod phrases;
mod releases;
mod seeds;
mod seeds_atk;
mod seeds_ttk;
mod sketch;
mod support;
mod tables;
mod vendor;
