mod expressions;
mod judging;
mod loading;
