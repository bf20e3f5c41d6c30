mod bodies;
mod contents;
mod drafts;
mod filing;
mod findings;
mod sanitizer;
mod services;
mod tracker;
