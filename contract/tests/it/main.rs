mod corrections;
mod expressions;
mod judging;
mod loading;
mod modes;
mod structure;
