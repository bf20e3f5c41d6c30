mod contents;
mod drafts;
mod filing;
mod findings;
mod sanitizer;
mod tracker;
