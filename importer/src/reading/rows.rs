//! What only the cells of a row, or the rows of a table, say together.

use super::fact::{Claim, Fact};
use super::{PageReader, Source, Statement, conventions, formulas, products, ranks};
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
        for fact in conventions::of_row(&general, param, terms) {
            self.state(fact, line, None, Source::Prose);
        }
        if terms.is_tensor(param)
            && let Some(ranks) =
                ranks::mentioned(&self.joined(cells(&[Column::Rank])), param, true, terms)
                    .or_else(|| ranks::mentioned(&self.joined(prose), param, false, terms))
        {
            self.state(Fact::SomeRanks(param, ranks), line, None, Source::Prose);
        }
    }

    /// `rows` are by parameter.
    pub(super) fn product(&mut self, rows: &[Option<&Row>]) {
        let Some(product) = products::Product::of(self.reader.terms) else { return };
        let first = rows.iter().flatten().next().map(|row| row.line);
        let mut tests: Vec<_> =
            product.sizes().into_iter().zip(first.into_iter().cycle()).collect();
        for (param, row) in rows.iter().enumerate() {
            let Some(row) = row else { continue };
            let text = self.joined(row.cells.iter().map(|(_, passage)| passage));
            tests.extend(product.vector(&text, param).map(|test| (test, row.line)));
        }
        self.found.statements.extend(tests.into_iter().map(|(test, line)| Statement {
            claim: Claim { fact: Fact::Test(test), holds: true },
            when: vec![Claim { fact: Fact::Test(product.is_plain()), holds: true }],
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
