mod drafts;
mod filing;
mod findings;
mod tracker;
