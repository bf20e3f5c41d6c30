mod cases;
mod contents;
mod encoding;
