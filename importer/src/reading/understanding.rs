//! What was made of a section: its statements, and the text that gave none.

use npufuzz_model::{Dtype, Soc};

use super::fact::{Claim, Fact};
use super::phrase;
use super::wording::{dtypes_in, params_in};
use crate::pattern;

#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    pub claim: Claim,
    pub when: Vec<Claim>,
    pub line: u32,
    pub socs: Option<Vec<Soc>>,
    pub source: Source,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Source {
    /// The dtype, format, rank and contiguity columns.
    Column,
    Prose,
    /// A note on dtypes that names no parameter; it is about the main operands.
    Unaddressed,
    ReturnCode(i32),
}

/// Text that was not understood, and what it might overrule.
#[derive(Debug)]
pub struct Unread {
    pub line: u32,
    pub socs: Option<Vec<Soc>>,
    /// Canonical text.
    pub text: String,
    pub owner: Option<usize>,
    /// The parameter with which a note, or its heading, opens.
    pub topic: Option<usize>,
    pub params: Vec<usize>,
    pub dtypes: Vec<Dtype>,
    pub is_conditional: bool,
    pub is_refusal: bool,
    /// The dtypes of its conditions too, which may have been understood.
    pub dtypes_around: Vec<Dtype>,
}

impl Unread {
    /// A parameter and one of its values, of which the text says that it is not always supported.
    pub fn excluded_choice(&self) -> Option<(usize, &str)> {
        let found = phrase!("^若?(<P>)为([0-9]+),.*不支持该选项|不支持(<P>)为([0-9]+)$")
            .captures(&self.text)?;
        let (param, value) = (found.get(1).or(found.get(3))?, found.get(2).or(found.get(4))?);
        Some((*params_in(param.as_str()).first()?, value.as_str()))
    }

    /// A parameter and several values, for which the text describes what happens.
    pub fn described_choices(&self) -> Option<(usize, Vec<&str>)> {
        let found = phrase!("(<P>)(?:配置)?为([0-9](?:、[0-9])+)时").captures(&self.text)?;
        Some((params_in(&found[1]).pop()?, found.get(2)?.as_str().split('、').collect()))
    }

    /// Parameters and dtypes, for which the text describes what happens.
    pub fn described_dtypes(&self) -> Option<(Vec<usize>, Vec<Dtype>)> {
        let found = phrase!("(<PS>)类型为(<D>+)时").captures(&self.text)?;
        (!self.text.contains('不')).then(|| (params_in(&found[1]), dtypes_in(&found[2])))
    }

    /// The parameter of a leading "when it is empty".
    pub fn emptied(&self) -> Option<usize> {
        params_in(phrase!("^当?<P>为空时").find(&self.text)?.as_str()).pop()
    }
}

#[derive(Default)]
pub struct Understanding {
    pub statements: Vec<Statement>,
    pub unread: Vec<Unread>,
    /// The tensors whose shape is known by key words, though the sentences on it are unread.
    pub by_formula: Vec<usize>,
}

impl Understanding {
    /// The promises that the text may limit, as `Spec::hedged` names them.
    pub fn hedges(&self, unread: &Unread) -> Vec<String> {
        let mut dtypes = [&unread.dtypes[..], &unread.dtypes_around].concat();
        if phrase!("仅支持(类型)?<D>").is_match(&unread.text) {
            let meant = unread.owner.iter().chain(&unread.params);
            dtypes.extend(meant.flat_map(|&param| self.tabled_dtypes(param)));
        }
        let is_of_empty = pattern!("空tensor|[为>]0|为空($|[^指])").is_match(&unread.text);
        dtypes
            .iter()
            .map(ToString::to_string)
            .chain(is_of_empty.then(|| "empty".to_owned()))
            .collect()
    }

    /// All that the dtype column lists for a parameter.
    pub fn tabled_dtypes(&self, param: usize) -> Vec<Dtype> {
        let cells = self.statements.iter().filter(|one| one.source == Source::Column);
        let listed = |one: &Statement| match &one.claim.fact {
            Fact::Dtypes(own, dtypes) if *own == param => dtypes.clone(),
            _ => Vec::new(),
        };
        cells.flat_map(listed).collect()
    }
}
