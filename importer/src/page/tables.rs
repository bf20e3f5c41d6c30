//! HTML tables as grids of text.

use scraper::{ElementRef, Html, Node};

use super::outline::Line;
use crate::pattern;

const MAX_SPAN: usize = 64;
const MAX_NESTING: usize = 32;

pub struct Table {
    pub line: u32,
    /// A merged cell stands in each place that it covers.
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Clone, Default)]
pub struct Cell {
    pub lines: Vec<Line>,
}

impl Cell {
    pub fn text(&self) -> String {
        self.lines.iter().map(|line| line.text.as_str()).collect()
    }
}

impl Table {
    /// `line` is that of the start of `html` in the page.
    pub fn parse(html: &str, line: u32) -> Self {
        // The parser keeps no positions, so each cell is given its line as an attribute.
        let numbered: String = (line..)
            .zip(html.split_inclusive('\n'))
            .map(|(number, text)| {
                pattern!(r"<(t[dh])\b").replace_all(text, format!("<$1 line={number} "))
            })
            .collect();
        let document = Html::parse_fragment(&numbered);
        let elements = document.root_element().descendent_elements();
        let mut rows: Vec<Vec<Cell>> = Vec::new();
        let mut rows_to_cover: Vec<usize> = Vec::new();
        for row in elements.filter(|element| element.value().name() == "tr") {
            let above = rows.last().map_or(&[][..], Vec::as_slice);
            let cells = grid_row(row, above, &mut rows_to_cover);
            rows.extend((!cells.is_empty()).then_some(cells));
        }
        Self { line, rows }
    }

    pub fn lists_directions(&self) -> bool {
        let title = self.rows.first().and_then(|header| header.get(1)).map(Cell::text);
        title.is_some_and(|title| title.contains("输入") && title.contains("输出"))
    }
}

fn grid_row(row: ElementRef<'_>, above: &[Cell], rows_to_cover: &mut Vec<usize>) -> Vec<Cell> {
    let (mut cells, mut covers) = (Vec::new(), Vec::new());
    let mut own = row.child_elements();
    loop {
        let column = cells.len();
        if let Some((&left @ 1.., cell)) = rows_to_cover.get(column).zip(above.get(column)) {
            cells.push(cell.clone());
            covers.push(left - 1);
            continue;
        }
        let Some(element) = own.next() else { break };
        let number = |name| element.attr(name).and_then(|text| text.trim().parse::<usize>().ok());
        let mut lines =
            vec![Line { number: number("line").unwrap_or(0) as u32, ..Line::default() }];
        collect_lines(element, 0, 0, &mut lines);
        let cell = Cell { lines: lines.into_iter().filter_map(Line::tidy).collect() };
        for _ in 0..number("colspan").unwrap_or(1).clamp(1, MAX_SPAN) {
            cells.push(cell.clone());
            covers.push(number("rowspan").unwrap_or(1).saturating_sub(1));
        }
    }
    *rows_to_cover = covers;
    cells
}

/// List items and breaks start a new line.
fn collect_lines(element: ElementRef<'_>, depth: usize, nesting: usize, lines: &mut Vec<Line>) {
    let start_line = |lines: &mut Vec<Line>, depth| {
        lines.push(Line { number: lines[0].number, depth, ..Line::default() });
    };
    for child in element.children() {
        if let (Node::Text(text), Some(line)) = (child.value(), lines.last_mut()) {
            line.text.push_str(text);
        }
        let Some(inner) = ElementRef::wrap(child).filter(|_| nesting < MAX_NESTING) else {
            continue;
        };
        let name = inner.value().name();
        let inner_depth = depth + usize::from(matches!(name, "li" | "ul" | "ol"));
        let is_block = inner_depth > depth || matches!(name, "br" | "p" | "div");
        if is_block {
            start_line(lines, inner_depth);
        } else if let ("sup", Some(line)) = (name, lines.last_mut()) {
            line.text.push('^');
        }
        collect_lines(inner, inner_depth, nesting + 1, lines);
        if is_block {
            start_line(lines, depth);
        }
    }
}
