//! Parameter tables whose columns are not those of the vendor's pages, in name or in order.

use super::Column;
use super::outline::Line;
use super::tables::{Cell, Table};
use crate::pattern;

/// The table with its names first and its directions second, if it lists parameters.
pub(super) fn as_usual(table: &Table) -> Option<Table> {
    let is_name =
        pattern!(r"(?i)^(参数(名称?)?|名称|(parameter|param|argument|arg)s?( name)?|name)$");
    let is_direction =
        pattern!(r"(?i)输入.*输出|入参.*出参|方向|^(direction|i/o|in(put)?\s*(/|or)\s*out(put)?)$");
    let find =
        |row: &[Cell], title: &regex::Regex| row.iter().position(|it| title.is_match(&it.text()));
    // A title may stand above the header.
    let (at, name) =
        table.rows.iter().enumerate().find_map(|(at, row)| Some((at, find(row, is_name)?)))?;
    let header = &table.rows[at];
    let direction = find(header, is_direction);
    if direction.is_none() && header.iter().all(|it| Column::titled(&it.text()) != Column::Dtype) {
        return None;
    }
    let reorder = |row: &Vec<Cell>| {
        let stated = direction.and_then(|at| row.get(at)).map(translated).unwrap_or_default();
        let others = row.iter().enumerate().filter(|&(at, _)| at != name && Some(at) != direction);
        let first = [row.get(name).cloned().unwrap_or_default(), stated];
        first.into_iter().chain(others.map(|(_, cell)| cell.clone())).collect()
    };
    Some(Table { line: table.line, rows: table.rows[at..].iter().map(reorder).collect() })
}

fn translated(direction: &Cell) -> Cell {
    let text = direction.text().to_lowercase().replace("in", "输入").replace("out", "输出");
    Cell { lines: vec![Line { text, ..Line::default() }] }
}
