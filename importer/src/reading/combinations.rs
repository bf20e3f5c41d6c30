//! Tables of the dtypes that go together.

use indexmap::{IndexMap, IndexSet};
use npufuzz_model::{CType, Dtype, Soc};

use super::columns::without_footnotes;
use super::wording::dtypes_in;
use super::{Claim, Fact, Measure, PageReader, Source, list, phrase, quoted};
use crate::page::{Entry, Passage};
use crate::pattern;

/// By parameter, the dtypes of one row: none for a null pointer. Other cells are left out.
type Combination = IndexMap<usize, Vec<Dtype>>;

impl PageReader<'_> {
    pub(super) fn combinations(&mut self, entries: &[Entry]) {
        (0..self.reader.terms.0.params.len()).for_each(|param| self.widen(param, entries));
        for &soc in Soc::ALL {
            let applies =
                |entry: &&Entry| entry.cell.socs.as_ref().is_none_or(|socs| socs.contains(&soc));
            let own: Vec<_> = entries.iter().filter(applies).collect();
            if let Some(test) = self.any_of(&self.rows(&own)) {
                let (line, socs) = (own[0].cell.line, Some(vec![soc]));
                self.state(Fact::Test(test), line, socs, Source::Prose);
            }
        }
    }

    /// A dtype that some combination uses is allowed.
    fn widen(&mut self, param: usize, entries: &[Entry]) {
        let own = entries.iter().filter(|entry| self.names.position(&entry.name) == Some(param));
        let own: Vec<_> = own.map(|entry| (&entry.cell, self.combined(&entry.cell))).collect();
        let listed = self.listed(param);
        let is_only_list = listed.is_none() && own.iter().all(|(_, named)| named.is_some());
        for (cell, named) in own {
            let mut named = named.unwrap_or_default();
            named.retain(|dtype| !listed.iter().flatten().any(|known| known == dtype));
            if !named.is_empty() && self.reader.terms.has(Measure::Dtype, param) {
                let fact = if is_only_list { Fact::Dtypes } else { Fact::MoreDtypes };
                self.state(fact(param, named), cell.line, cell.socs.clone(), Source::Column);
            }
        }
    }

    /// So is one that a note demands of some calls.
    pub(super) fn allow_unlisted(&mut self, claim: &Claim, passage: &Passage) {
        let (Fact::Dtypes(param, named), true) = (&claim.fact, claim.holds) else { return };
        let listed = self.listed(*param).unwrap_or_default();
        let more: Vec<_> = named.iter().copied().filter(|one| !listed.contains(one)).collect();
        if !listed.is_empty() && !more.is_empty() {
            let fact = Fact::MoreDtypes(*param, more);
            self.state(fact, passage.line, passage.socs.clone(), Source::Column);
        }
    }

    fn rows(&self, entries: &[&Entry]) -> Vec<Combination> {
        let mut rows = IndexMap::<_, IndexMap<usize, Option<Vec<Dtype>>>>::new();
        for entry in entries {
            let param = self.names.position(&entry.name);
            if let Some(param) = param.filter(|&at| self.reader.terms.ctype(at) == CType::Tensor) {
                let cell = rows.entry(entry.row).or_default().entry(param).or_insert(Some(vec![]));
                let more = self.combined(&entry.cell).filter(|_| entry.cell.text != "-");
                *cell = cell.take().zip(more).map(|(known, more)| [known, more].concat());
            }
        }
        let read = |row: IndexMap<_, Option<_>>| -> Combination {
            row.into_iter().filter_map(|(param, cell)| Some((param, cell?))).collect()
        };
        rows.into_values().map(read).filter(|row| !row.is_empty()).collect()
    }

    /// A table may cover one use of the operator, so a dtype that it never names is not held to it.
    fn any_of(&self, rows: &[Combination]) -> Option<String> {
        let mut columns = IndexMap::<usize, IndexSet<Dtype>>::new();
        for (param, dtypes) in rows.iter().flatten() {
            columns.entry(*param).or_default().extend(dtypes);
        }
        let terms = self.reader.terms;
        let has = |param: usize, dtypes: &[Dtype]| {
            let name = terms.name(param);
            let test = format!("{name}.dtype in {}", list(&quoted(dtypes)));
            let is_left_out = |row: &Combination| row.get(&param).is_some_and(Vec::is_empty);
            match dtypes {
                [] => format!("{name} == null"),
                _ if name.contains("Optional") || rows.iter().any(is_left_out) => {
                    format!("({name} == null || {test})")
                }
                _ => test,
            }
        };
        let narrowing = |row: &Combination| {
            let cells = row.iter().filter(|(param, dtypes)| dtypes.len() < columns[*param].len());
            cells.map(|(&param, dtypes)| has(param, dtypes)).collect::<Vec<_>>().join(" && ")
        };
        let choices: IndexSet<_> = rows.iter().map(narrowing).collect();
        (choices.len() > 1 && !choices.contains("")).then_some(())?;
        let named = columns.iter().map(|(&param, all)| has(param, &Vec::from_iter(all.clone())));
        let covered = named.collect::<Vec<_>>().join(" && ");
        Some(format!("!({covered}) || {}", Vec::from_iter(choices).join(" || ")))
    }

    /// The dtypes of a cell that holds nothing else.
    fn combined(&self, cell: &Passage) -> Option<Vec<Dtype>> {
        let text = self.names.canonical(&without_footnotes(&cell.text));
        let text = pattern!(r"\([^()]*\)").replace_all(&text, "");
        phrase!("^(<D>|空指针|[-/、,或。])+$").is_match(&text).then(|| dtypes_in(&text))
    }

    /// Every dtype that the page has so far allowed on some SoC; nothing, if it is silent.
    fn listed(&self, param: usize) -> Option<Vec<Dtype>> {
        let claims = self.found.statements.iter().map(|statement| &statement.claim);
        let lists = claims.filter(|claim| claim.holds).filter_map(|claim| match claim.fact {
            Fact::Dtypes(own, ref named) | Fact::MoreDtypes(own, ref named) if own == param => {
                Some(named.clone())
            }
            Fact::Same(Measure::Dtype, own, _) | Fact::DtypesOf(own, _) if own == param => {
                Some(Vec::new())
            }
            _ => None,
        });
        lists.reduce(|all, more| [all, more].concat())
    }
}
