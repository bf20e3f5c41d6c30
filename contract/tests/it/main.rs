mod corrections;
mod expressions;
mod judging;
mod loading;
