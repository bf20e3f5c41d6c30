//! Matching a page's rows to the prototype, and the directions that they give.

use npufuzz_model::{CType, Direction};

use crate::page::{Column, Passage, Row};
use crate::pattern;
use crate::prototype::Prototype;
use crate::reading::{Names, Terms};

/// The header's names, and the page's where it calls a parameter otherwise.
pub fn names(prototype: &Prototype, on_page: Option<&Prototype>, rows: &[Row]) -> Names {
    let numbered = |prototype: &Prototype| -> Vec<_> {
        prototype.signature.params.iter().map(|param| param.name.clone()).zip(0..).collect()
    };
    let mut known = numbered(prototype);
    let on_page = on_page.filter(|other| other.declarations.len() == known.len());
    // A parameter that became optional may have moved as well.
    let mut aliases = on_page.map(numbered).unwrap_or_default();
    aliases.retain(|(name, _)| prototype.signature.position(&format!("{name}Optional")).is_none());
    known.extend(aliases);
    // A row that no name explains stands for the parameter in its place, if that has no other.
    let names = Names::new(&known);
    let taken: Vec<_> = rows.iter().filter_map(|row| names.position(&row.name)).collect();
    if rows.len() == prototype.declarations.len() + 2 {
        let strays = rows[..rows.len() - 2].iter().zip(0..);
        let strays =
            strays.filter(|(row, at)| names.position(&row.name).is_none() && !taken.contains(at));
        known.extend(strays.map(|(row, at)| (row.name.clone(), at)));
    }
    Names::new(&known)
}

/// A page may call the main operand or the only result by another of the usual names.
pub fn with_synonyms(mut names: Names, terms: Terms<'_>) -> Names {
    let first = terms.0.params.first().map_or("", |first| first.name.as_str());
    if pattern!("^(self|input|x)(Ref)?$").is_match(first) && !terms.0.operator.contains("Backward")
    {
        ["self", "selfRef"].into_iter().for_each(|word| names.add(word, 0));
    }
    if let [only] = terms.tensors(true).collect::<Vec<_>>()[..] {
        names.add("out", only);
    }
    if let Some(gradient) = terms.find(pattern!("^gradOut(put)?$"), &[CType::Tensor]) {
        ["gradOut", "gradOutput"].into_iter().for_each(|word| names.add(word, gradient));
    }
    names
}

/// Where rows are missing, or leave an operator with no result, names and `const` decide.
pub fn set_directions(prototype: &mut Prototype, rows: &[Option<&Row>]) {
    let is_tensor = |ctype| matches!(ctype, CType::Tensor | CType::TensorList);
    let is_named_output = |name: &str| {
        pattern!(r"^(out|output|y|result)[0-9]?$|Out(put)?(Optional)?$").is_match(name)
    };
    let is_in_place = prototype.signature.operator.contains("Inplace");
    let params = &mut prototype.signature.params;
    for ((param, row), declaration) in params.iter_mut().zip(rows).zip(&prototype.declarations) {
        let stated = row.map(|row| (row.direction.contains('入'), row.direction.contains('出')));
        param.direction = match stated.filter(|&(reads, writes)| reads || writes) {
            _ if !is_tensor(param.ctype) => Direction::In,
            Some((true, true)) => Direction::InOut,
            _ if param.name.ends_with("Ref") => Direction::InOut,
            Some((_, true)) => Direction::Out,
            Some(_) if !declaration.starts_with("const") && row.is_some_and(is_result) => {
                Direction::Out
            }
            Some(_) if row.is_some_and(|row| is_written(row, is_in_place)) => Direction::InOut,
            None if is_named_output(&param.name) && !param.name.starts_with("grad") => {
                Direction::Out
            }
            None if !declaration.starts_with("const") => Direction::Out,
            _ => Direction::In,
        };
    }
    if params.iter().all(|param| param.direction == Direction::In) {
        let mut tensors = params.iter_mut().filter(|param| is_tensor(param.ctype));
        let (result, direction) = match is_in_place {
            true => (tensors.next(), Direction::InOut),
            false => match tensors.next_back() {
                Some(last) if is_named_output(&last.name) => (Some(last), Direction::Out),
                last => (tensors.next().or(last), Direction::InOut),
            },
        };
        result.into_iter().for_each(|param| param.direction = direction);
    }
}

/// Both its name and its description outweigh a direction column that says "input".
fn is_result(row: &Row) -> bool {
    let is_described = |(column, passage): &(Column, Passage)| {
        *column == Column::Description
            && pattern!("^(表示)?(反向计算的|转换后的)?(输出|目标)").is_match(&passage.text)
    };
    pattern!("^(gradInput|dst[A-Z].*)$|Out$").is_match(&row.name)
        && !row.name.starts_with("gradOut")
        && row.cells.iter().any(is_described)
}

/// The direction column may say "input" of a tensor that the row's words have written. A plain
/// operator's page may tell where its in-place twin puts a result.
fn is_written(row: &Row, is_in_place: bool) -> bool {
    row.cells.iter().any(|(_, passage)| {
        passage.text.contains("入参/出参")
            || is_in_place && pattern!("作为[A-Za-z0-9]+的输出地址").is_match(&passage.text)
    })
}
