//! `npufuzz record` on the C++ programs in `record/`.

mod arguments;
mod faults;
mod rig;
