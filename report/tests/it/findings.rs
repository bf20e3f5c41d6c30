//! Findings to write about.

use std::sync::{Arc, LazyLock};

use npufuzz_contract::Contract;
use npufuzz_corpus::Corpus;
use npufuzz_model::Finding;
use serde_json::{Value, json};

pub fn contract(operator: &str) -> Option<Arc<Contract>> {
    static CORPUS: LazyLock<Corpus> = LazyLock::new(|| Corpus::load(&[]).unwrap());
    CORPUS.contract(operator).ok()
}

pub fn evidence(build: &str) -> Value {
    json!({
        "build": {"id": build, "soc": "910b", "chip": "Ascend910B3", "cann_version": "9.1.0", "driver_version": "25.2.0", "simulated": false},
        "served_by": {"library": "/opt/cann/lib64/libopapi_nn.so", "library_sha256": "ab12", "vendor": null, "kernel_package": "opp 9.1.0", "header": null},
        "hits": 3, "reliability": {"hits": 5, "runs": 5}, "log": "the last log line",
    })
}

/// A confirmed finding whose case is the operator's known-good call.
pub fn finding(id: &str, operator: &str, kind: &str) -> Finding {
    let case = contract(operator).unwrap().example().unwrap().clone();
    serde_json::from_value(json!({
        "id": id, "operator": operator, "kind": kind, "status": "confirmed", "reason": null, "socs": ["910b"],
        "hits": 3, "first_case": 1, "region": "x.rank == 0", "case": case, "control": case, "severity": "low",
        "cause": "cause", "simulated": false, "evidence": [evidence("first")], "first_seen": 100, "last_seen": 200,
        "hit": {
            "signature": {"operator": operator, "kind": kind, "cause": "cause"}, "severity": "low", "case": case,
            "expected": "161002 from the first phase", "actual": "0 from both phases",
        },
    }))
    .unwrap()
}
