//! What only the cells of a row, or the rows of a table, say together.

use super::fact::{Claim, Fact};
use super::{PageReader, Source, Statement, formulas, products, ranks};
use crate::page::{Column, Passage, Row};

impl PageReader<'_> {
    pub(super) fn whole_row(&mut self, row: &Row, param: usize) {
        let terms = self.reader.terms;
        let cells = |columns: &[Column]| -> Vec<&Passage> {
            let wanted = row.cells.iter().filter(|(column, _)| columns.contains(column));
            wanted.map(|(_, passage)| passage).collect()
        };
        let prose = cells(&[Column::Description, Column::Usage]);
        let line = prose.last().map_or(row.line, |passage| passage.line);
        let general = self.joined(prose.iter().copied().filter(|passage| passage.socs.is_none()));
        self.formulas(formulas::of_row(&general, param, terms), line, None, Source::Prose);
        if terms.is_tensor(param)
            && let Some(ranks) =
                ranks::mentioned(&self.joined(cells(&[Column::Rank])), param, true, terms)
                    .or_else(|| ranks::mentioned(&self.joined(prose), param, false, terms))
        {
            self.state(Fact::SomeRanks(param, ranks), line, None, Source::Prose);
        }
    }

    pub(super) fn product(&mut self, line: u32) {
        let Some((plain, facts)) = products::sizes(self.reader.terms) else { return };
        self.found.statements.extend(facts.into_iter().map(|fact| Statement {
            claim: Claim { fact, holds: true },
            when: vec![plain.clone()],
            line,
            socs: None,
            source: Source::Prose,
        }));
    }

    fn joined<'p>(&self, passages: impl IntoIterator<Item = &'p Passage>) -> String {
        let texts = passages.into_iter().map(|passage| self.names.canonical(&passage.text));
        texts.collect::<Vec<_>>().join("。").replace("。。", "。")
    }
}
