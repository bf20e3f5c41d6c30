//! Whether a pointer may be null.

use npufuzz_contract::{ArgSpec, Consequence, Facet};
use npufuzz_model::{CType, Direction, Signature};

use crate::page::Row;
use crate::pattern;
use crate::reading::{Fact, Understanding, Unread};

/// A pointer is optional where the page says so, and required where nothing suggests otherwise.
pub fn presence(
    param: usize,
    signature: &Signature,
    row: Option<&Row>,
    understanding: &Understanding,
) -> ArgSpec {
    let mut arg = ArgSpec { line: row.map(|row| row.line), ..ArgSpec::default() };
    let own = &signature.params[param];
    if !own.ctype.is_pointer() {
        return arg;
    }
    let statements = || understanding.statements.iter();
    let plainly = |fact: Fact, holds| {
        statements().any(|one| {
            one.when.is_empty()
                && one.socs.is_none()
                && one.claim.fact == fact
                && one.claim.holds == holds
        })
    };
    let mut claims = statements()
        .flat_map(|one| one.when.iter().chain([&one.claim]).map(move |claim| (one, claim)));
    let is_discussed = claims.any(|(one, claim)| match claim.fact {
        Fact::Null(other) => other == param && (claim.holds || !one.when.is_empty()),
        Fact::MayBeNull(other) | Fact::Ignored(other) => other == param,
        _ => false,
    });
    let is_hinted = understanding.unread.iter().any(|unread| hints_at_null(unread, param));
    let is_marked = own.name.to_lowercase().contains("optional")
        || row.is_some_and(|row| row.direction.contains("可选"));
    // A row that lists the required pointers says by its silence that the others may not be.
    let is_passed_over = (0..signature.params.len()).any(|other| plainly(Fact::Null(other), false))
        || understanding.unread.iter().any(names_null_pointers);
    let outputs = signature.params.iter().filter(|other| other.direction != Direction::In);
    let is_essential = outputs.map(|output| &output.name).eq([&own.name]) || param == 0;
    let has_mask = signature.params.iter().any(|other| other.ctype == CType::BoolArray)
        && own.direction == Direction::Out;
    if is_marked || plainly(Fact::MayBeNull(param), true) || plainly(Fact::Reserved(param), true) {
        arg.optional = Some(true);
    } else if is_discussed
        || row.is_none()
        || (is_hinted || has_mask || is_passed_over && !is_essential)
            && !plainly(Fact::Null(param), false)
    {
        arg.otherwise.insert(Facet::Null, Consequence::Unspecified);
    }
    arg
}

fn names_null_pointers(unread: &Unread) -> bool {
    let is_null_row = unread.is_refusal && pattern!("[^不]为空指针$").is_match(&unread.text);
    is_null_row && !unread.params.is_empty()
}

/// Whether the text hints that this pointer may be null in some calls.
fn hints_at_null(unread: &Unread, param: usize) -> bool {
    // Notes on other parameters mention the main operand in passing.
    let is_named = unread.params.contains(&param) && (param > 0 || unread.is_refusal);
    let is_about = unread.owner == Some(param) || is_named;
    is_about && pattern!("空指针|为空|传空|非空|可选|不传|未传|存在时|不存在|无效|不生效|不使用|未使用|未启用|预留|保留参数|None|不输出").is_match(&unread.text.replace("空tensor", ""))
}
