mod curated;
mod editor;
mod files;
mod generator;
mod search;
mod support;
