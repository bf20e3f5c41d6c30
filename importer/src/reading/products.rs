//! The sizes that a matrix product shares among its factors and its result. Pages give them in
//! letters that a flag moves, so they are taken from the operator's name and signature.

use npufuzz_model::CType;

use super::fact::Terms;
use super::phrase;
use crate::pattern;

/// The two factors by name, and their sizes as expressions.
pub struct Product<'a> {
    terms: Terms<'a>,
    left: String,
    right: String,
    rows: String,
    columns: String,
    inner: [String; 2],
}

impl<'a> Product<'a> {
    pub fn of(terms: Terms<'a>) -> Option<Self> {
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
        Some(Self { terms, left, right, rows, columns, inner: [inner, depth] })
    }

    /// The tests on the factors and the result.
    pub fn sizes(&self) -> Vec<String> {
        let mut tests = vec![self.inner.join(" == ")];
        if let Some(result) = self.terms.find(pattern!("^(out|output|y|yRef)$"), &[CType::Tensor]) {
            let result = self.terms.name(result);
            tests.push(format!("{result}.shape[-1] == {}", self.columns));
            // Collective operators share out the rows.
            let is_shared =
                pattern!("AllGather|AllReduce|ReduceScatter").is_match(&self.terms.0.operator);
            tests.extend((!is_shared).then(|| format!("{result}.shape[-2] == {}", self.rows)));
        }
        tests
    }

    /// A bias or scale whose row, `text`, gives it a member for each column or row.
    pub fn vector(&self, text: &str, param: usize) -> Option<String> {
        let own = self.terms.name(param);
        let is_vector = pattern!("(?i)bias|scale|offset").is_match(&own);
        (is_vector && self.terms.ctype(param) == CType::Tensor).then_some(())?;
        let found = phrase!("n与<P>n一致|n为<P>第-1维|(m与<P>m一致)").captures(text)?;
        let (length, unless) = match found.get(1) {
            Some(_) => (&self.rows, format!("{}.rank > 2 || ", self.left)),
            None => (&self.columns, String::new()),
        };
        let may_be_one = pattern!(r"为1或|[(\[]1,?[)\]]").is_match(text);
        let one = if may_be_one { "1, " } else { "" };
        Some(format!("{unless}{own}.rank != 1 || {own}.numel in [{one}{length}]"))
    }

    /// Neither factor is in blocks, nor packs narrow numbers into a wider dtype.
    pub fn is_plain(&self) -> String {
        let Self { left, right, .. } = self;
        let most = if self.terms.0.operator.ends_with("Nz") { 3 } else { 6 };
        format!(
            "[{left}, {right}].all(t, t.format == 'ND' && t.rank >= 2 && t.rank <= {most} && bits(t.dtype) >= 8 \
             && !(t.dtype in ['int32', 'uint8'])) && ({right}.dtype != 'float32' || {left}.dtype == 'float32')"
        )
    }
}
