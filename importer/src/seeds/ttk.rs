//! TTK case files in `aclnn` mode: CSV whose cells are Python literals.

mod literal;
mod row;

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{Contracts, Entry, Notes};
use crate::pattern;
use row::Row;

/// The columns that describe a call and are read, and those that only steer the kit.
const KNOWN_COLUMNS: &str = r"^(api_name|attributes|input_data_ranges|is_enabled|scalar_(dtypes|data_ranges)|tensor_(dtypes|formats|storage_shapes|view_(shapes|strides|offsets))|output_(tensor|inplace)_indexes|testcase_name|absolute_precision|precision_tolerances|manual_golden_binaries|golden_api|dump_file_prefix|soc_series|priority|remark|network_name|batch_\w+)$";

pub fn read(text: &str, contracts: Contracts<'_>) -> Result<Vec<Entry>, String> {
    for delimiter in *b",;\t|" {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
        let mut records = builder.from_reader(text.as_bytes()).into_records().flatten();
        let is_header = |record: &StringRecord| record.iter().any(|it| title(it) == "api_name");
        let Some(header) = records.find(is_header) else { continue };
        let titles = Vec::from_iter(header.iter().map(title));
        let is_repeated = |&(at, title): &(usize, &String)| titles[..at].contains(title);
        if let Some((_, title)) =
            titles.iter().enumerate().filter(|it| !it.1.is_empty()).find(is_repeated)
        {
            return Err(format!("the column `{title}` stands twice"));
        }
        let is_row =
            |cells: &StringRecord| cells.iter().any(|it| !it.is_empty()) && !is_header(cells);
        return Ok(records.filter(is_row).map(|cells| entry(&titles, cells, contracts)).collect());
    }
    Err("no row has the column `api_name`; a file with `op_name` describes kernels, not aclnn calls".into())
}

fn title(cell: &str) -> String {
    cell.replace([' ', '-'], "_").to_ascii_lowercase()
}

fn entry(titles: &[String], cells: StringRecord, contracts: Contracts<'_>) -> Entry {
    let place = format!("line {}", cells.position().map_or(0, csv::Position::line));
    let (row, mut notes) = (Row { titles, cells }, Notes::new());
    let holds_rows = |cell| pattern!(r"\n.*\baclnn[A-Z]\w*\s*[,;\t|]").is_match(cell);
    let case = if row.cells.iter().any(holds_rows) {
        Some(Err("a quote is not closed, so the row takes in the lines after it".to_owned()))
    } else if pattern!("(?i)^(false|0)$").is_match(row.text("is_enabled")) {
        notes.insert("the row is switched off by `is_enabled`, and gives no case".to_owned());
        None
    } else if row.cells.iter().skip(titles.len()).any(|cell| !cell.is_empty()) {
        Some(
            Err("it has more cells than the header; quote each cell that holds a comma".to_owned()),
        )
    } else {
        let filled = titles.iter().zip(&row.cells).filter(|it| !matches!(it.1, "" | "()" | "None"));
        for (title, _) in filled.filter(|(title, _)| !pattern!(KNOWN_COLUMNS).is_match(title)) {
            notes.insert(format!("the column `{title}` is not read"));
        }
        Some(row.case(contracts, &mut notes))
    };
    Entry { place, case, notes }
}
