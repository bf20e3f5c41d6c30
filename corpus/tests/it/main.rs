mod curated;
mod editor;
mod feedback;
mod files;
mod generator;
mod search;
mod support;
mod tiling;
