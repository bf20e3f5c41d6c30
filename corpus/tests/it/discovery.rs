//! Finding what goes with the values and optional inputs that an imported contract only lists.

use std::sync::Arc;

use npufuzz_contract::{Contract, Expr};
use npufuzz_corpus::{Generator, Settings};

use crate::support::{SOC, holds};

const IMPORT: &str = r#"
    operator = "aclnnListed"
    origin = "imported"
    signature = ["aclTensor* x", "aclTensor* weight", "aclTensor* scale", "aclTensor* offset", "char* layout",
        "int64_t heads", "int64_t kind", "aclTensor* out"]
    outputs = ["out"]
    example = '''{"x":{"dtype":"float16","shape":[2,3,5,16]},"weight":{"dtype":"float16","shape":[7,9]},"scale":null,
        "offset":null,"layout":"BNSD","heads":3,"kind":0,"out":{"dtype":"float16","shape":[2,3,5,16]}}'''
    socs = { 910b = true }
    args.scale = { optional = true, dtypes = ["float16", "float32"] }
    args.offset = { optional = true, dtypes = ["float16", "float32"] }
    args.layout.one_of = ["BNSD", "BSND", "BSH"]
    args.kind.one_of = [0, 1]
"#;

/// What the made-up operator accepts, of which the contract says next to nothing.
const ACCEPTED: &str = "out.shape == x.shape && weight.rank == 2 \
    && (layout == 'BSH' ? x.rank == 3 : x.rank == 4 && x.shape[layout == 'BNSD' ? 1 : 2] == heads) \
    && (scale == null ? kind == 0 && offset == null : scale.dtype == 'float32' && scale.shape == [weight.shape[1]]) \
    && (offset == null || offset.shape == scale.shape)";

#[test]
fn each_listed_value_and_optional_input_comes_to_be_meant_valid() {
    let contract = Arc::new(Contract::parse("listed.toml", IMPORT).unwrap());
    let settings = Settings { host_only: true, ..Settings::default() };
    let (mut generator, mut late) = (Generator::new(contract.clone(), SOC, settings), Vec::new());
    let accepted = Expr::parse(ACCEPTED).unwrap();
    for index in 0..8000 {
        let Some(new) = generator.case(3, index) else { continue };
        let is_accepted = holds(&contract, &accepted, &new.case);
        generator.learn(&new, is_accepted);
        if index > 6000 && new.meant_valid && is_accepted {
            late.push(new.case);
        }
    }
    for goal in
        ["layout == 'BSND'", "layout == 'BSH'", "kind == 1", "scale != null", "offset != null"]
    {
        let expr = Expr::parse(goal).unwrap();
        let count = late.iter().filter(|case| holds(&contract, &expr, case)).count();
        assert!(count >= 10, "{goal}: {count} of {}", late.len());
    }
}
