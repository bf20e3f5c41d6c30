//! Plain aligned columns.

use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};

const GAP: u16 = 2;

pub fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    build(header, rows).trim_fmt()
}

/// If it is wider than `width`, the columns in `optional` go, and the one called `wrapped` wraps.
pub fn fitted_table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
    width: Option<u16>,
    wrapped: &str,
    optional: &[&str],
) -> String {
    let mut table = build(header, rows);
    let widths = table.column_max_content_widths().into_iter();
    let needed = widths.fold(0, |sum: u16, width| sum.saturating_add(width).saturating_add(GAP));
    if let Some(width) = width.filter(|width| *width < needed) {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
        for (column, name) in table.column_iter_mut().zip(header).filter(|it| it.1 != wrapped) {
            column.set_constraint(match optional.contains(&name) {
                true => ColumnConstraint::Hidden,
                false => ColumnConstraint::ContentWidth,
            });
        }
    }
    table.trim_fmt()
}

fn build<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, GAP));
    });
    table
}
