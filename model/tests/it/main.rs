mod cases;
mod contents;
mod encoding;
mod faults;
mod recipes;
mod tiles;
