//! The shipped contracts and saved cases; generating, mutating and shrinking.
