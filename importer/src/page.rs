//! An operator page, cut into what it says about each function. No sentence is interpreted here.

mod outline;
mod products;
mod tables;

use std::collections::BTreeMap;
use std::ops::Range;

use npufuzz_model::Soc;

use crate::{pattern, prototype};
pub use outline::Passage;
use outline::{Line, Outline};
use tables::{Cell, Table};

pub struct Page {
    pub socs: BTreeMap<Soc, bool>,
    /// Every operator that has a prototype or a section here.
    pub operators: Vec<String>,
    /// The code blocks that are programs.
    pub programs: Vec<String>,
    /// All before the first program.
    pub text: String,
    outline: Outline,
}

/// What a page says about one function.
#[derive(Default)]
pub struct Section {
    pub rows: Vec<Row>,
    /// Conditions, each with the code that the first phase returns for it.
    pub errors: Vec<(i32, Passage)>,
    /// Remarks under the tables, and the constraints of the whole page.
    pub notes: Vec<Passage>,
    /// Where tables of another kind start.
    pub other_tables: Vec<u32>,
    /// The cells of those tables that may hold dtypes.
    pub combinations: Vec<Entry>,
    /// The cells of those tables that hold one word or number, each with the title of its column.
    /// Rows that are marked as unsupported are left out.
    pub settings: Vec<(String, String)>,
}

pub struct Entry {
    /// The name above its column.
    pub name: String,
    /// The line of its table, and its row there.
    pub row: (u32, usize),
    pub cell: Passage,
}

/// A parameter's row or bullet.
#[derive(Default)]
pub struct Row {
    pub line: u32,
    pub name: String,
    pub direction: String,
    pub cells: Vec<(Column, Passage)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Column {
    Description,
    Usage,
    Dtype,
    Format,
    Rank,
    Strided,
}

impl Column {
    fn titled(title: &str) -> Self {
        let columns = [
            ("格式", Self::Format),
            ("类型", Self::Dtype),
            ("维度", Self::Rank),
            ("连续", Self::Strided),
            ("说明", Self::Usage),
        ];
        let column = columns.into_iter().find(|(word, _)| title.contains(word));
        column.map_or(Self::Description, |(_, column)| column)
    }
}

impl Page {
    pub fn parse(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let examples = pattern!(r"(?m)^#+\s*调用示例").find(&text).map(|heading| heading.start());
        let end = examples.or_else(|| text.find("#include")).unwrap_or(text.len());
        let outline = Outline::parse(&text[..end]);
        let mut operators = prototype::operators_in(&text[..end]);
        operators.retain(|operator| prototype::find(&text[..end], operator).is_some());
        for line in &outline.lines {
            let titled = line.section().and_then(|title| title.strip_suffix(prototype::SUFFIX));
            if let Some(name) = titled.filter(|_| operators.is_empty()) {
                operators.push(name.to_owned());
            }
        }
        let programs = text.split("```").filter(|block| block.contains("#include"));
        Self {
            socs: products::support(&outline),
            operators,
            programs: programs.map(|block| block[block.find('\n').unwrap_or(0)..].into()).collect(),
            text: text[..end].to_owned(),
            outline,
        }
    }

    pub fn section(&self, operator: &str) -> Section {
        let title = format!("{operator}{}", prototype::SUFFIX);
        let own = self.part(|heading| heading.eq_ignore_ascii_case(&title), 0).or_else(|| {
            let position = self.operators.iter().position(|known| known == operator)?;
            self.part(|heading| heading.ends_with(prototype::SUFFIX), position)
        });
        // Some pages give both phases the name of the second, which may be their title too.
        let mut namesakes = (0..2).filter_map(|nth| self.part(|heading| heading == operator, nth));
        let has_table = |part: &Range<u32>| {
            self.outline
                .tables
                .iter()
                .any(|table| table.lists_directions() && part.contains(&table.line))
        };
        let own = own.or_else(|| namesakes.find(has_table));
        let constraints = self.part(|heading| heading.starts_with("约束"), 0);
        let mut section = Section::default();
        for part in [own, constraints].into_iter().flatten() {
            let tables = self.outline.tables.iter().filter(|table| part.contains(&table.line));
            let lines = self.outline.lines.iter().filter(|line| part.contains(&line.number));
            for table in tables {
                let above = lines.clone().take_while(|line| line.number < table.line);
                section.add_table(table, &self.outline, || self.outline.socs_after(above));
            }
            section.add_prose(self.outline.passages(lines));
        }
        section
    }

    /// The lines between a section's heading and the next.
    fn part(&self, is_wanted: impl Fn(&str) -> bool, nth: usize) -> Option<Range<u32>> {
        let headings = || self.outline.lines.iter().filter(|line| line.section().is_some());
        let start =
            headings().filter(|line| line.section().is_some_and(&is_wanted)).nth(nth)?.number;
        let end = headings().map(|line| line.number).find(|&number| number > start);
        Some(start + 1..end.unwrap_or(u32::MAX))
    }
}

impl Section {
    fn add_table(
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
            self.rows.extend(rows.iter().filter_map(|row| parameter_row(&titles, row, outline)));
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
    fn add_prose(&mut self, passages: Vec<Passage>) {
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
