//! One operator's contract, from its page, header and examples.

mod choices;
mod contradictions;
mod counts;
mod doubts;
mod dtypes;
mod inherited;
mod known_good;
mod letters;
mod measures;
mod mentioned;
mod parameters;
mod presence;
mod relations;
mod shapes;
mod sheet;
mod socs;
mod stand_in;
mod tags;
mod ties;
mod unpromised;

use std::collections::BTreeSet;

use npufuzz_contract::{ArgSpec, Contract, Expr, Facet, Origin, Spec};
use npufuzz_model::{CType, Direction, Signature, Soc};

use crate::example;
use crate::page::{Page, Row};
use crate::prototype::{self, Prototype};
use crate::reading::{self, Claim, Fact, Measure, Source, Statement, Terms, Understanding};
use crate::syntax::{Operator, Term};
pub use parameters::set_directions;
use presence::presence;
use sheet::Sheet;

/// What the tree has on one page's operators.
pub struct Material<'a> {
    pub page: &'a Page,
    /// In its repository.
    pub path: &'a str,
    /// The example programs beside the page.
    pub programs: &'a [String],
    /// The sources that register the kernel and make up the first phase.
    pub definition: &'a str,
}

/// `header` is the text of one that declares the operator, and wins over the page. `earlier` stands
/// in for a header, an example or sources that are missing.
pub fn contract(
    operator: &str,
    header: Option<&str>,
    material: &Material<'_>,
    earlier: Option<&Contract>,
) -> Result<Spec, String> {
    let page = material.page;
    let on_page = || prototype::find(&page.text, operator);
    let declared = header.and_then(|text| prototype::find(text, operator)).filter(Result::is_ok);
    let remembered = || stand_in::prototype(earlier?, &on_page()?.ok()?).map(Ok);
    let declared = declared
        .or_else(remembered)
        .or_else(on_page)
        .ok_or("neither the page nor a header has its prototype")?;
    let mut prototype = declared.map_err(|error| error.to_string())?;
    let section = page.section(operator);
    let names =
        parameters::names(&prototype, on_page().and_then(Result::ok).as_ref(), &section.rows);
    let row_of = |param| section.rows.iter().find(|row| names.position(&row.name) == Some(param));
    let rows: Vec<_> = (0..prototype.declarations.len()).map(row_of).collect();
    set_directions(&mut prototype, &rows);
    let signature = &prototype.signature;
    let names = parameters::with_synonyms(names, Terms(signature))
        .counting_as_in(&page.text, &section.rows);
    let understanding = reading::read(&section, &rows, signature, &names);

    let mut spec = Spec {
        socs: page.socs.clone(),
        page: Some(material.path.into()),
        ..outline(&prototype, Origin::Imported)
    };
    let mut socs: Vec<_> =
        Soc::ALL.iter().copied().filter(|soc| page.socs.get(soc) == Some(&true)).collect();
    if socs.is_empty() {
        socs = Soc::ALL.to_vec();
    }
    write_rules(&mut spec, signature, &rows, &understanding, &socs);
    spec.unread.extend(&section.other_tables);
    if lacks_dtypes(&spec) && spec.unread.is_empty() {
        spec.unread.push(page.parameters_line(operator));
    }
    let programs = page.programs.iter().chain(material.programs);
    known_good::adopt(
        &mut spec,
        programs.filter_map(|source| example::call_in(source, signature)),
        &socs,
    )?;
    if let Some(earlier) = earlier.filter(|_| spec.example.is_none()) {
        stand_in::example(&mut spec, earlier, signature, &socs);
    }
    spec.unread.sort_unstable();
    spec.unread.dedup();
    counts::derive_counts(&mut spec, Terms(signature));
    ties::derive_shapes(&mut spec, Terms(signature));
    tidy(&mut spec);
    let contract = Contract::from_spec(spec.clone())?;
    spec.tags = tags::tags(&contract, material);
    if let Some(earlier) = earlier.filter(|_| material.definition.is_empty()) {
        stand_in::tags(&mut spec, earlier);
    }
    spec.complete = spec.unread.is_empty()
        && rows.iter().all(Option::is_some)
        && leaves_nothing_open(&spec, signature);
    choices::list_named(&mut spec, &contract, &section, &rows, &names);
    Ok(spec)
}

/// Whether it has tensors and no dtype for any, as when the table of parameters is not understood.
fn lacks_dtypes(spec: &Spec) -> bool {
    let is_typed = |arg: &ArgSpec| arg.dtypes.is_some() || arg.dtype.is_some();
    spec.signature.iter().any(|declaration| declaration.contains("aclTensor"))
        && !spec.args.values().any(|arg| is_typed(arg) || arg.variants.iter().any(is_typed))
}

/// A contract with a signature and no rule.
pub fn outline(prototype: &Prototype, origin: Origin) -> Spec {
    let named = |direction| {
        let params = prototype.signature.params.iter().filter(|param| param.direction == direction);
        params.map(|param| param.name.clone()).collect()
    };
    Spec {
        format: npufuzz_contract::FORMAT,
        operator: prototype.signature.operator.clone(),
        origin,
        signature: prototype.declarations.clone(),
        outputs: named(Direction::Out),
        in_place: named(Direction::InOut),
        ..Spec::default()
    }
}

fn write_rules(
    spec: &mut Spec,
    signature: &Signature,
    rows: &[Option<&Row>],
    understanding: &Understanding,
    socs: &[Soc],
) {
    let presence: Vec<_> = (0..rows.len())
        .map(|param| presence(param, signature, rows[param], understanding))
        .collect();
    let nullable: Vec<_> =
        presence.iter().map(|arg| arg.optional.is_some() || !arg.otherwise.is_empty()).collect();
    let is_reranked = |param| {
        let mut conditional = understanding.statements.iter().filter(|one| !one.when.is_empty());
        conditional
            .any(|one| matches!(one.claim.fact, Fact::OneOf(Measure::Rank, own, _) if own == param))
    };
    let reranked: Vec<_> = (0..rows.len()).map(is_reranked).collect();
    let sheet_for = |soc: Option<Soc>, lets: &[(String, Expr)]| {
        let applies = |socs: &Option<Vec<Soc>>| {
            socs.as_ref().is_none_or(|socs| soc.is_some_and(|soc| socs.contains(&soc)))
        };
        let mut sheet = Sheet {
            terms: Terms(signature),
            args: presence.clone(),
            rules: Vec::new(),
            lets: lets.to_vec(),
            dropped: Vec::new(),
            nullable: &nullable,
            reranked: &reranked,
        };
        let statements =
            understanding.statements.iter().filter(|statement| applies(&statement.socs));
        let mut statements: Vec<_> =
            statements.map(|statement| as_meant(statement, understanding, sheet.terms)).collect();
        statements.sort_by_key(turn);
        statements.iter().for_each(|statement| sheet.add(statement));
        let unread: Vec<_> =
            understanding.unread.iter().filter(|unread| applies(&unread.socs)).collect();
        unread.iter().for_each(|unread| sheet.doubt(unread, understanding));
        sheet.inherit_lists();
        statements.iter().for_each(|statement| sheet.fill_in(statement, &understanding.unread));
        sheet.admit_mentioned_ranks(&unread);
        sheet.settle_contradictions();
        sheet.limit_promises();
        sheet
    };
    // A letter may be used above the row that says what it stands for.
    let lets = sheet_for(None, &[]).lets;
    let by_soc: Vec<_> = socs.iter().map(|&soc| (soc, sheet_for(Some(soc), &lets))).collect();
    socs::merge(&sheet_for(None, &lets), &by_soc, spec);
    let is_relevant = |limited: &Option<Vec<Soc>>| {
        limited.iter().all(|limited| limited.iter().any(|soc| socs.contains(soc)))
    };
    let unread = understanding.unread.iter().filter(|unread| is_relevant(&unread.socs));
    spec.unread.extend(unread.clone().map(|unread| unread.line));
    spec.unread.extend(by_soc.iter().flat_map(|(_, sheet)| &sheet.dropped));
    let hedged: BTreeSet<_> = unread.flat_map(|unread| understanding.hedges(unread)).collect();
    spec.hedged = hedged.into_iter().collect();
}

/// Lists come first, then the rules that refer to them, then the rows that give those their codes.
fn turn(statement: &Statement) -> u8 {
    match (&statement.claim.fact, statement.source) {
        (Fact::AsDescribed(..), _) => 6,
        _ if !statement.when.is_empty() => 5,
        (_, Source::ReturnCode(_)) => 4,
        (Fact::DtypesOf(..), _) | (_, Source::Unaddressed) => 2,
        _ if statement.socs.is_some() => 3,
        (Fact::OneDtype(_), _) | (_, Source::Column) => 0,
        _ => 1,
    }
}

/// In a column, "as that parameter" means the same list where the two may differ by another rule.
fn as_meant(statement: &Statement, understanding: &Understanding, terms: Terms<'_>) -> Statement {
    let mut meant = statement.clone();
    letters::settle_conditions(&mut meant, terms);
    // The facets of a pointer hold only where it is not null in any case.
    let present =
        own_facet(&statement.claim).map(|own| Claim { fact: Fact::Null(own), holds: false });
    meant.when.retain(|condition| Some(condition) != present.as_ref());
    let (Source::Column, &Fact::Same(measure, own, other)) =
        (statement.source, &statement.claim.fact)
    else {
        return meant;
    };
    let may_differ =
        understanding.statements.iter().any(|rival| match (measure, &rival.claim.fact) {
            (Measure::Dtype, Fact::Promotable(params)) => params.contains(&own),
            (Measure::Dtype, Fact::Castable(from, to)) => from.contains(&own) || to.contains(&own),
            (Measure::Rank, Fact::Broadcastable(left, right) | Fact::BroadcastsTo(left, right)) => {
                [left, right].iter().any(|param| [own, other].contains(param))
            }
            _ => false,
        });
    if may_differ && measure == Measure::Dtype {
        meant.claim.fact = Fact::DtypesOf(own, other);
    } else if may_differ {
        meant.claim.fact = Fact::AsDescribed(own, Facet::Rank);
    }
    meant
}

/// The parameter of which the claim alone speaks.
fn own_facet(claim: &Claim) -> Option<usize> {
    match claim.fact {
        Fact::Shapes(own, _)
        | Fact::Dtypes(own, _)
        | Fact::AsDescribed(own, _)
        | Fact::Is(_, own, _)
        | Fact::OneOf(Measure::Rank | Measure::Numel, own, _) => claim.holds.then_some(own),
        _ => None,
    }
}

/// Leaves out what says nothing, and states once what all parameters share.
fn tidy(spec: &mut Spec) {
    for arg in spec.args.values_mut() {
        arg.formats.take_if(|formats| *formats == [npufuzz_model::Format::Nd]);
        if arg.optional == Some(true) {
            arg.otherwise.remove(&Facet::Null);
            arg.lines.remove(&Facet::Null);
        }
        // The cells of a row follow its name.
        let row = arg.line.map_or(0..0, |line| line..line + 9);
        arg.lines.retain(|_, line| !row.contains(line));
    }
    let rules = spec.rules.values().flat_map(|rule| rule.when.iter().chain([&rule.holds]));
    let exprs = spec.args.values().flat_map(ArgSpec::recipes).chain(rules);
    let used: Vec<_> = exprs.flat_map(Expr::names).map(str::to_owned).collect();
    spec.lets.retain(|name, _| used.contains(name));
}

/// Pages leave much to their formulas, so a call is only known to be valid where the rules tie
/// every tensor to the first and bound every number that could select a mode or a size.
fn leaves_nothing_open(spec: &Spec, signature: &Signature) -> bool {
    let mut free_tensors = 0;
    let is_closed = signature.params.iter().all(|param| {
        let Some(arg) = spec.args.get(&param.name) else { return false };
        let is_typed = arg.dtypes.is_some() || arg.dtype.is_some();
        let is_tied = arg.shape.as_ref().is_some_and(is_total)
            || arg.broadcasts_to.is_some()
            || arg.broadcasts_with.is_some() && param.direction == Direction::In;
        match param.ctype {
            CType::Tensor | CType::TensorList => {
                free_tensors += usize::from(!is_tied);
                is_typed && (is_tied || param.direction != Direction::Out && arg.ranks.is_some())
            }
            CType::Scalar | CType::DataType => is_typed,
            CType::Bool | CType::Float | CType::Double => true,
            _ => param.ctype.member().is_none() && (arg.one_of.is_some() || arg.axis_of.is_some()),
        }
    });
    is_closed
        && free_tensors == 1
        && spec.example.is_some()
        && !spec.tags.contains(&npufuzz_contract::Tag::Indexed)
}

/// Whether a formula gives a shape for every call, except where a pointer is null.
fn is_total(shape: &Expr) -> bool {
    fn tests_for_null(test: &Term) -> bool {
        match test {
            Term::Binary(Operator::Or, tests) => tests.iter().all(tests_for_null),
            _ => test.operands(Operator::Equals).is_some_and(|[_, other]| *other == Term::Null),
        }
    }
    !Term::of(shape).any(&|part| {
        matches!(part, Term::Conditional(parts) if parts[1] == Term::Null && !tests_for_null(&parts[0]))
    })
}
