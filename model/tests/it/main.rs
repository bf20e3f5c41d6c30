mod cases;
mod contents;
mod encoding;
mod recipes;
mod tiles;
