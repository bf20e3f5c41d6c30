//! A fuzzing farm for Ascend aclnn operators.

fn main() {}
