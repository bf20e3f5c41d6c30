//! An operator page, cut into what it says about each function. No sentence is interpreted here.

mod layouts;
mod outline;
mod products;
mod section;
mod tables;

use std::collections::BTreeMap;
use std::ops::Range;

use npufuzz_model::Soc;

use crate::{pattern, prototype};
use outline::Outline;
pub use outline::Passage;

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
    /// Where tables of another kind start, and those with a column that is not understood.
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
        column.map(|(_, column)| column).unwrap_or_else(|| Self::titled_in_english(title))
    }

    fn titled_in_english(title: &str) -> Self {
        let columns = [
            ("format", Self::Format),
            ("dtype", Self::Dtype),
            ("data type", Self::Dtype),
            ("shape", Self::Rank),
            ("dimension", Self::Rank),
            ("rank", Self::Rank),
            ("contiguous", Self::Strided),
        ];
        let title = title.to_ascii_lowercase();
        let column = columns.into_iter().find(|(word, _)| title.contains(word));
        column.map_or(Self::Description, |(_, column)| column)
    }
}

impl Page {
    pub fn parse(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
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
        let (constraints, anywhere) =
            (self.part(|heading| heading.starts_with("约束"), 0), 0..u32::MAX);
        // With one operator to a page, its table may stand under any heading.
        let searched = own.clone().or((self.operators.len() == 1).then_some(anywhere));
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
        if let Some(part) = searched.filter(|_| section.rows.is_empty()) {
            let tables = self.outline.tables.iter().filter(|table| part.contains(&table.line));
            for table in tables.filter_map(layouts::as_usual) {
                section.other_tables.retain(|&line| line != table.line);
                section.add_parameters(&table, &self.outline);
            }
        }
        section
    }

    /// Where the parameters are most likely described: the first table after the prototype.
    pub fn parameters_line(&self, operator: &str) -> u32 {
        let declared = self.text.find(&format!("{operator}{}", prototype::SUFFIX));
        let line = 1 + self.text[..declared.unwrap_or(0)].matches('\n').count() as u32;
        let tables = self.outline.tables.iter().map(|table| table.line);
        tables.filter(|&table| table > line).min().unwrap_or(line)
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
