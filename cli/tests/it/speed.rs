//! `bench speed` runs all its contenders. How fast they are is no matter for a test.

use crate::support::{json, npufuzz};

#[test]
#[ignore = "needs python3"]
fn every_target_is_reported() {
    let report = json(&mut npufuzz(&["bench", "speed", "--quick"]));
    let mut bounded = Vec::new();
    for (target, number) in report.as_array().unwrap().iter().zip(1..) {
        assert_eq!(target["target"], number);
        let figures = target["figures"].as_array().unwrap();
        assert!(figures.iter().any(|figure| figure["value"].as_f64() > Some(0.0)), "{target}");
        assert!(figures.iter().all(|figure| figure["value"].is_f64()), "{target}");
        bounded.push(figures.iter().filter(|figure| !figure["bound"].is_null()).count());
    }
    // The third target is for the vendor's code, and has no bound on the simulator.
    assert_eq!(bounded, [3, 4, 0, 1, 1, 7, 1]);
}
