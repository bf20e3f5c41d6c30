//! Real sandbox processes, over a minimal library that the tests compile and over the simulator.

mod arguments;
mod deaths;
mod guards;
mod installation;
mod simulator;
mod support;
mod thrift;
mod traces;

npufuzz_sandbox::serve_from_test_binary!();
