//! The sizes that a matrix product shares among its factors and its result. Pages give them in
//! letters that a flag moves, so they are taken from the operator's name and signature.

use npufuzz_model::CType;

use super::fact::{Claim, Fact, Terms};
use crate::pattern;

/// Tests, and the condition under which the matrices are plain enough for them.
pub fn sizes(terms: Terms<'_>) -> Option<(Claim, Vec<Fact>)> {
    let operator = &terms.0.operator;
    let is_rearranged =
        pattern!("AlltoAll|Grouped|Compress|Transpose|Sparse|Swiglu").is_match(operator);
    (pattern!("(?i)matmul|mmWeight").is_match(operator) && !is_rearranged).then_some(())?;
    let tensor = |name| terms.find(name, &[CType::Tensor]).map(|param| terms.name(param));
    let left = tensor(pattern!("^(x1?|mat1)$")).or_else(|| tensor(pattern!("^self$")))?;
    let right = tensor(pattern!("^(x2|mat2|weight)$"))?;
    let flag = |name| terms.find(name, &[CType::Bool]).map(|param| terms.name(param));
    let flags =
        [flag(pattern!("^(transpose|adj)X1$")), flag(pattern!("^(transpose|adj)(X2|Weight)$"))];
    let [[rows, inner], [depth, columns]] =
        [(&left, &flags[0]), (&right, &flags[1])].map(|(matrix, flag)| {
            [(-2, -1), (-1, -2)].map(|(plain, moved)| match flag {
                Some(flag) => format!("{matrix}.shape[{flag} ? {moved} : {plain}]"),
                None => format!("{matrix}.shape[{plain}]"),
            })
        });
    let mut tests = vec![format!("{inner} == {depth}")];
    if let Some(result) = tensor(pattern!("^(out|output|y|yRef)$")) {
        tests.push(format!("{result}.shape[-1] == {columns}"));
        // Collective operators share out the rows.
        let keeps_rows = !pattern!("AllGather|AllReduce|ReduceScatter").is_match(operator);
        tests.extend(keeps_rows.then(|| format!("{result}.shape[-2] == {rows}")));
    }
    let condition = Claim { fact: Fact::Test(are_plain(&left, &right, operator)), holds: true };
    Some((condition, tests.into_iter().map(Fact::Test).collect()))
}

/// Neither is in blocks, nor packs narrow numbers into a wider dtype.
fn are_plain(left: &str, right: &str, operator: &str) -> String {
    let most = if operator.ends_with("Nz") { 3 } else { 6 };
    format!(
        "[{left}, {right}].all(t, t.format == 'ND' && t.rank >= 2 && t.rank <= {most} && bits(t.dtype) >= 8 \
         && !(t.dtype in ['int32', 'uint8'])) && ({right}.dtype != 'float32' || {left}.dtype == 'float32')"
    )
}
