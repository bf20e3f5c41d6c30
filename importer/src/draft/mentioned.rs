//! Unread text may give a parameter other ranks, dtypes or values than its row does. Those are not
//! refused.

use npufuzz_contract::{Consequence, Expr, Facet};

use super::inherited::is_rankless;
use super::sheet::Sheet;
use crate::reading::{Mention, Understanding, Unread, list};
use crate::syntax::Term;

impl Sheet<'_> {
    pub fn admit_mentioned_ranks(&mut self, unread: &[&Unread]) {
        let notes = unread.iter().filter(|one| !one.is_refusal);
        let mentions: Vec<_> = notes.clone().flat_map(|one| one.mentions(self.terms)).collect();
        for param in 0..self.args.len() {
            let own: Vec<_> = mentions.iter().filter(|mention| mention.param == param).collect();
            self.admit(param, &own);
        }
        // A scale for each channel has the axes of some layout, where its cell counts just one.
        let per_channel = notes.filter(|one| one.text.contains("per-channel"));
        for owner in per_channel.filter_map(|one| one.owner) {
            let arg = &mut self.args[owner];
            if self.terms.is_attention()
                && arg.ranks.is_some_and(|ranks| ranks.contains(1))
                && !arg.lines.contains_key(&Facet::Shape)
            {
                arg.otherwise.insert(Facet::Rank, Consequence::Unspecified);
            }
        }
    }

    /// A case that names values beyond those listed, among others that are.
    pub fn admit_described_choices(&mut self, unread: &Unread) -> Option<()> {
        let (param, described) = unread.described_choices()?;
        let listed = Term::of(self.args[param].one_of.as_ref()?);
        let more = described.iter().filter(|one| !listed.choices().contains(&Term::parse(one)));
        let more: Vec<_> = more.map(|&one| one.to_owned()).collect();
        (!more.is_empty() && more.len() < described.len()).then_some(())?;
        let all: Vec<_> =
            listed.choices().iter().map(Term::to_string).chain(more.clone()).collect();
        self.args[param].one_of = Some(Expr::parse(&list(&all)).ok()?);
        let test = format!("!({} in {})", self.terms.name(param), list(&more));
        self.doubt_unless(param, Some(&test), Some(unread.line));
        Some(())
    }

    /// A case that names a dtype which the parameter's cell leaves out.
    pub fn admit_described_dtypes(&mut self, unread: &Unread, understanding: &Understanding) {
        let Some((params, described)) = unread.described_dtypes() else { return };
        for param in params {
            let tabled = understanding.tabled_dtypes(param);
            let more = described.iter().filter(|one| !tabled.is_empty() && !tabled.contains(one));
            self.admit_dtypes(param, more.copied().collect(), unread.line);
        }
    }

    fn admit(&mut self, param: usize, mentions: &[&Mention]) {
        let mentioned = mentions.iter().flat_map(|mention| mention.ranks.iter().copied());
        let arg = &mut self.args[param];
        if let Some(known) = arg.ranks {
            arg.ranks = Some(known.iter().chain(mentioned).collect());
            if arg.ranks != Some(known) && mentions.iter().any(|mention| mention.is_advice) {
                arg.otherwise.insert(Facet::Rank, Consequence::Unspecified);
            }
            if arg.ranks != Some(known) && (arg.shape.is_some() || arg.shape_in.is_some()) {
                arg.otherwise.insert(Facet::Shape, Consequence::Unspecified);
            }
        } else if let Some(described) = mentions.iter().find(|mention| mention.is_description)
            && is_rankless(arg)
        {
            arg.ranks = Some(mentioned.collect());
            arg.lines.insert(Facet::Rank, described.line);
        }
    }
}
