//! Sorting the tables and prose about one function into parameters, return codes and notes.

use npufuzz_model::Soc;

use super::outline::{Line, Outline};
use super::tables::{Cell, Table};
use super::{Column, Entry, Passage, Row, Section};
use crate::pattern;

impl Section {
    pub(super) fn add_table(
        &mut self,
        table: &Table,
        outline: &Outline,
        socs: impl FnOnce() -> Option<Vec<Soc>>,
    ) {
        let Some((header, rows)) = table.rows.split_first() else { return };
        let titles: Vec<_> = header.iter().map(Cell::text).collect();
        let lists_codes =
            |row: &Vec<Cell>| row.iter().any(|cell| cell.text().starts_with("ACLNN_"));
        if table.lists_directions() {
            self.add_parameters(table, outline);
        } else if table.rows.iter().any(lists_codes) {
            self.add_errors(&table.rows, outline);
        } else {
            self.other_tables.push(table.line);
            let is_denied = |cell: &Cell| pattern!("^(当前|暂)?不支持").is_match(&cell.text());
            let rows = rows.iter().filter(|row| !row.iter().any(is_denied));
            let cells = rows.flat_map(|row| titles.iter().cloned().zip(row.iter().map(Cell::text)));
            self.settings
                .extend(cells.filter(|(_, text)| pattern!(r#"^"?-?(?-u:\w)+"?$"#).is_match(text)));
            self.add_combinations(&titles, table, outline, socs());
        }
    }

    pub(super) fn add_parameters(&mut self, table: &Table, outline: &Outline) {
        let Some((header, rows)) = table.rows.split_first() else { return };
        let titles: Vec<_> = header.iter().map(Cell::text).collect();
        let is_prose = pattern!("(?i)描述|含义|解释|作用|description|meaning");
        let is_unknown = |title: &String| {
            Column::titled(title) == Column::Description && !is_prose.is_match(title)
        };
        if titles.iter().skip(2).filter(|title| !title.is_empty()).any(is_unknown) {
            self.other_tables.push(table.line);
        }
        self.rows.extend(rows.iter().filter_map(|row| parameter_row(&titles, row, outline)));
    }

    fn add_combinations(
        &mut self,
        titles: &[String],
        table: &Table,
        outline: &Outline,
        socs: Option<Vec<Soc>>,
    ) {
        let of_dtypes = pattern!(r"^([A-Za-z0-9_/]+)\s*的?((数据)?类型|(?i:dtype))?$");
        for (row, cells) in table.rows.iter().enumerate().skip(1) {
            for (title, cell) in titles.iter().zip(cells) {
                let Some(found) = of_dtypes.captures(title) else { continue };
                for mut cell in outline.passages(&cell.lines) {
                    cell.socs = cell.socs.or(socs.clone());
                    self.combinations.extend(found[1].split('/').map(|name| Entry {
                        name: name.to_owned(),
                        row: (table.line, row),
                        cell: cell.clone(),
                    }));
                }
            }
        }
    }

    /// A row without a code has that of the row above, whatever the spans say.
    fn add_errors(&mut self, rows: &[Vec<Cell>], outline: &Outline) {
        let mut code = None;
        for row in rows {
            code = row.iter().find_map(|cell| cell.text().parse().ok()).or(code);
            let is_condition =
                |cell: &&Cell| !pattern!(r"^(ACLNN_\w+|\d*)$").is_match(&cell.text());
            if let Some((code, cell)) = code.zip(row.iter().rfind(is_condition)) {
                let passages = outline.passages(&cell.lines).into_iter();
                self.errors.extend(passages.map(|passage| (code, passage)));
            }
        }
    }

    /// Older pages give parameters as bullets, and return codes as plain text.
    pub(super) fn add_prose(&mut self, passages: Vec<Passage>) {
        let bullet =
            pattern!(r"^(\w+)\s*[(（][^()（）]*?((?:计算|可选)?[输入出参][^()（）]*)[)）]\s*[:：]");
        let has_table = !self.rows.is_empty();
        let mut code = None;
        for mut passage in passages {
            let returned =
                pattern!(r"^(?:返回)?\s*(\d{6})\s*[(（]\s*ACLNN_\w+\s*[)）]\s*[:：]?(.*)");
            if let Some(found) = returned.captures(&passage.text) {
                (code, passage.text) = (found[1].parse().ok(), found[2].to_owned());
            } else if !pattern!(r"^\d+\s*[.、]").is_match(&passage.text) {
                code = None;
            }
            if let Some(code) = code {
                self.errors.push((code, passage));
            } else if let Some(found) = bullet.captures(&passage.text).filter(|_| !has_table) {
                let (name, direction) = (found[1].to_owned(), found[2].to_owned());
                passage.text = passage.text[found[0].len()..].to_owned();
                let (line, cells) = (passage.line, vec![(Column::Description, passage)]);
                self.rows.push(Row { line, name, direction, cells });
            } else if let Some(row) = self.rows.last_mut().filter(|_| {
                !has_table && passage.headings.first().is_some_and(|above| bullet.is_match(above))
            }) {
                passage.headings.remove(0);
                row.cells.push((Column::Usage, passage));
            } else {
                self.notes.push(passage);
            }
        }
    }
}

fn parameter_row(titles: &[String], cells: &[Cell], outline: &Outline) -> Option<Row> {
    let name = pattern!(r"(?-u:\w)+").find(&cells.first()?.text())?.as_str().to_owned();
    let line = cells[0].lines.first().map(|line: &Line| line.number)?;
    let mut row = Row { line, name, direction: cells.get(1)?.text(), cells: Vec::new() };
    let columns: Vec<_> = titles.iter().map(|title| Column::titled(title)).collect();
    // In a row with a cell too few or too many, the one of formats shows where the others belong.
    let is_formats = |cell: &Cell| pattern!("^(ND|NC[A-Z]*)($|、)").is_match(&cell.text());
    let formats = cells
        .iter()
        .position(is_formats)
        .zip(columns.iter().position(|&one| one == Column::Format));
    for (at, cell) in cells.iter().enumerate().skip(2) {
        let column = match formats.filter(|(found, titled)| found != titled) {
            Some((found, _)) if at + 1 < found => Some(&Column::Description),
            Some((found, titled)) => {
                (at + titled).checked_sub(found).and_then(|at| columns.get(at))
            }
            None => columns.get(at),
        };
        let Some(&column) = column else { continue };
        row.cells
            .extend(outline.passages(&cell.lines).into_iter().map(|passage| (column, passage)));
    }
    Some(row)
}
