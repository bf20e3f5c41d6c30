use std::sync::{Arc, LazyLock};

use npufuzz_contract::{Contract, Expr};
use npufuzz_corpus::{Corpus, Generated, Generator, Settings};
use npufuzz_model::{Case, Soc};

pub const SOC: Soc = Soc::Ascend910B;

pub static CORPUS: LazyLock<Corpus> = LazyLock::new(|| Corpus::load(&[]).unwrap());

pub fn shipped(operator: &str) -> Arc<Contract> {
    CORPUS.contract(operator).unwrap()
}

/// Each contract with a SoC that it does not exclude, if there is one.
pub fn catalogue() -> impl Iterator<Item = (Arc<Contract>, Soc)> {
    CORPUS.names().map(shipped).map(|contract| {
        let soc = Soc::ALL.iter().copied().find(|&soc| contract.supports(soc) != Some(false));
        (contract, soc.unwrap_or(SOC))
    })
}

pub fn cases(
    contract: &Arc<Contract>,
    settings: Settings,
    seed: u64,
    count: u64,
) -> impl Iterator<Item = Generated> + use<> {
    let generator = Generator::new(contract.clone(), SOC, settings);
    (0..count).filter_map(move |index| generator.case(seed, index))
}

pub fn case(contract: &Contract, args: &str) -> Case {
    let json = format!(r#"{{"operator":"{}","args":{args}}}"#, contract.operator());
    let mut case = Case::from_json(&json).unwrap();
    contract.signature.conform(&mut case).unwrap();
    case
}

pub fn holds(contract: &Contract, expr: &Expr, case: &Case) -> bool {
    let broken = contract.judge(case, SOC).broken_ids();
    expr.holds(&contract.scope(case, SOC).with_broken(&broken))
}

/// A row-wise operator of which the contract knows no shape: `out` is as `x`, `gamma` as its last
/// axis, and `sums` as `x` without the axis `dim`.
pub fn shapeless() -> Arc<Contract> {
    let text = r#"
        operator = "aclnnShapeless"
        origin = "imported"
        signature = ["aclTensor* x", "aclTensor* gamma", "aclTensor* index", "int64_t dim", "aclTensor* out", "aclTensor* sums"]
        outputs = ["out", "sums"]
        example = '''{"x":{"dtype":"float32","shape":[4,6],"range":[2.0,3.0]},"gamma":{"dtype":"float32","shape":[6]},
            "index":{"dtype":"int64","shape":[3],"values":[0,3,1]},"dim":1,
            "out":{"dtype":"float32","shape":[4,6]},"sums":{"dtype":"float32","shape":[4]}}'''
        socs = { 910b = true }
        args.x = { dtypes = ["float32", "float16"], ranks = "1-8" }
        args.dim = { axis_of = "x.rank" }
    "#;
    Arc::new(Contract::parse("shapeless.toml", text).unwrap())
}
