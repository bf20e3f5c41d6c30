//! Running declarations and control flow.

use std::collections::HashMap;
use std::iter::{repeat, repeat_with};
use std::rc::Rc;

use indexmap::IndexMap;

use super::tokens::{Token, comma_separated, mentions};
use super::value::{KEPT_ELEMENTS, Kind, Place, Value};

const MAX_STEPS: usize = 2_000_000;
pub const MAX_DEPTH: usize = 150;

/// Runs a program up to its first call of one function.
#[derive(Default)]
pub struct Machine {
    pub wanted: String,
    pub arguments: Option<Vec<Value>>,
    pub functions: HashMap<Rc<str>, Vec<Function>>,
    structs: HashMap<Rc<str>, Rc<[Token]>>,
    scopes: Vec<IndexMap<Rc<str>, Place>>,
    steps: usize,
    depth: usize,
}

#[derive(Clone)]
pub struct Function {
    parameters: Rc<[Token]>,
    pub body: Rc<[Token]>,
}

/// Why the statements that follow are not run.
pub enum Jump {
    Break,
    Continue,
    Return(Value),
    /// The wanted call is reached, or the program is too long or too deep to follow.
    Stop,
}

pub type Run<T = ()> = Result<T, Jump>;

impl Machine {
    /// Defines the program's functions, types and globals.
    pub fn load(program: &[Token], wanted: String) -> Self {
        let mut machine = Self { wanted, scopes: vec![IndexMap::new()], ..Self::default() };
        machine.sequence(program).ok();
        machine
    }

    pub fn variable(&self, name: &str) -> Option<Place> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name)).cloned()
    }

    /// Counts one step of work, one level deeper.
    pub fn step<T>(&mut self, work: impl FnOnce(&mut Self) -> Run<T>) -> Run<T> {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.depth >= MAX_DEPTH {
            return Err(Jump::Stop);
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    pub fn call(&mut self, overloads: &[Function], arguments: &[Place]) -> Run<Value> {
        let spare = |function: &&Function| {
            comma_separated(&function.parameters).count().wrapping_sub(arguments.len())
        };
        let Some(function) = overloads.iter().min_by_key(spare) else { return Ok(Value::Unknown) };
        let result = self.scoped(|machine| {
            for (position, parameter) in comma_separated(&function.parameters).enumerate() {
                machine.bind(parameter, arguments.get(position))?;
            }
            machine.sequence(&function.body)
        });
        match result {
            Err(Jump::Stop) => Err(Jump::Stop),
            Err(Jump::Return(value)) => Ok(value),
            _ => Ok(Value::Unknown),
        }
    }

    fn bind(&mut self, parameter: &[Token], argument: Option<&Place>) -> Run {
        let mut halves = parameter.splitn(2, |token| token.is("="));
        let declaration = halves.next().unwrap_or_default();
        let place = match argument {
            Some(place) if declaration.iter().any(|token| token.is("&")) => place.clone(),
            Some(place) => Place::typed(Kind::of_type(declaration), place.get()),
            None => self.value(halves.next().unwrap_or_default())?.into(),
        };
        if let Some(Token::Word(name)) = declaration.iter().rfind(|token| token.word().is_some()) {
            self.define(name, place);
        }
        Ok(())
    }

    fn define(&mut self, name: &Rc<str>, place: Place) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name.clone(), place);
        }
    }

    fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Run<T>) -> Run<T> {
        self.scopes.push(IndexMap::new());
        let result = self.step(work);
        self.scopes.pop();
        result
    }

    fn sequence(&mut self, mut tokens: &[Token]) -> Run {
        while !tokens.is_empty() {
            let (statement, rest) = tokens.split_at(statement_length(tokens, 0));
            self.step(|machine| machine.statement(statement))?;
            tokens = rest;
        }
        Ok(())
    }

    fn statement(&mut self, tokens: &[Token]) -> Run {
        use Token::{Group, Word};
        let bare = tokens.split_last().filter(|(end, _)| end.is(";")).map_or(tokens, |cut| cut.1);
        match bare {
            [Group('{', body)] => self.scoped(|machine| machine.sequence(body)),
            [first, Group('(', test), ..] if first.is("if") => self.branch(test, &tokens[2..]),
            [first, Group('(', head), ..] if first.is("for") => {
                self.scoped(|machine| machine.for_loop(head, &tokens[2..]))
            }
            [first, Group('(', test), ..] if first.is("while") => {
                self.repeat(test, &[], &tokens[2..])
            }
            [first, value @ ..] if first.is("return") => Err(Jump::Return(self.value(value)?)),
            [only] if only.is("break") => Err(Jump::Break),
            [only] if only.is("continue") => Err(Jump::Continue),
            [first, .., Group('{', body)] if first.is("namespace") => self.sequence(body),
            [first, Word(name), Group('{', body), ..] if first.is("struct") => {
                self.structs.insert(name.clone(), body.clone());
                Ok(())
            }
            [_, .., Word(name), Group('(', parameters), Group('{', body)] => {
                let function = Function { parameters: parameters.clone(), body: body.clone() };
                self.functions.entry(name.clone()).or_default().push(function);
                Ok(())
            }
            _ => match type_length(bare) {
                Some(length) => comma_separated(&bare[length..])
                    .try_for_each(|declarator| self.declare(&bare[..length], declarator)),
                None => comma_separated(bare).try_for_each(|part| self.value(part).map(drop)),
            },
        }
    }

    /// A test of unknown outcome is taken for an error check, which passes.
    fn branch(&mut self, test: &[Token], rest: &[Token]) -> Run {
        let (then, otherwise) = rest.split_at(statement_length(rest, 0));
        let leaves = || mentions(then, &|word| word == "return");
        if self.value(test)?.truth().unwrap_or_else(|| !leaves()) {
            self.sequence(then)
        } else {
            self.sequence(otherwise.get(1..).unwrap_or_default())
        }
    }

    fn for_loop(&mut self, head: &[Token], body: &[Token]) -> Run {
        if let [start, test, next] = head.split(|token| token.is(";")).collect::<Vec<_>>()[..] {
            self.statement(start)?;
            return self.repeat(test, next, body);
        }
        let Some(colon) = head.iter().position(|token| token.is(":")) else { return Ok(()) };
        let Value::Vector(vector) = self.value(&head[colon + 1..])? else { return Ok(()) };
        let elements = vector.borrow().kept.clone();
        for element in &elements {
            self.bind(&head[..colon], Some(element))?;
            if !self.pass(body)? {
                break;
            }
        }
        Ok(())
    }

    /// Long loops only fill or print data, so they end with the elements that are kept.
    fn repeat(&mut self, test: &[Token], next: &[Token], body: &[Token]) -> Run {
        let started = self.steps;
        for _ in 0..KEPT_ELEMENTS {
            let too_long = self.steps - started > 100 * KEPT_ELEMENTS;
            if too_long || self.value(test)?.truth() != Some(true) || !self.pass(body)? {
                break;
            }
            self.statement(next)?;
        }
        Ok(())
    }

    /// Runs a loop's body once, and tells whether to go on.
    fn pass(&mut self, body: &[Token]) -> Run<bool> {
        match self.sequence(body) {
            Ok(()) | Err(Jump::Continue) => Ok(true),
            Err(Jump::Break) => Ok(false),
            Err(other) => Err(other),
        }
    }

    fn declare(&mut self, ctype: &[Token], declarator: &[Token]) -> Run {
        let marks = declarator.iter().take_while(|token| token.word().is_none()).count();
        let Some((Token::Word(name), rest)) = declarator[marks..].split_first() else {
            return Ok(());
        };
        let (bounds, rest) = rest.split_at(rest.iter().map_while(|token| token.group('[')).count());
        let initial = rest.split_first().filter(|cut| cut.0.is("=")).map_or(rest, |cut| cut.1);
        let kind = Kind::of_type(ctype);
        let place = if let Some(bound) = bounds.first().and_then(|bound| bound.group('[')) {
            self.array(kind, bound, initial)?.into()
        } else if marks > 0 && declarator[0].is("&") {
            self.place(initial)?
        } else if marks > 0 {
            Place::from(self.value(initial)?)
        } else {
            Place::typed(kind, self.construct(ctype, initial)?)
        };
        self.define(name, place);
        Ok(())
    }

    fn array(&mut self, kind: Kind, bound: &[Token], initial: &[Token]) -> Run<Value> {
        let given = self.value(initial)?;
        if let Value::Text(_) = given {
            return Ok(given);
        }
        let elements = given.elements();
        let length = self.value(bound)?.count().unwrap_or(elements.len());
        let padding = if initial.is_empty() { Value::Unknown } else { Value::Int(0) };
        Ok(Value::vector(kind, length, elements.into_iter().chain(repeat(padding))))
    }

    /// A new object of a type, from what follows its name: nothing, `(…)`, `{…}` or a value.
    pub fn construct(&mut self, ctype: &[Token], initial: &[Token]) -> Run<Value> {
        let kind = Kind::of_type(ctype);
        match (ctype, initial) {
            ([vector, Token::Group('<', element)], _) if vector.is("vector") => {
                self.vector(kind, element, initial)
            }
            ([Token::Word(name)], [] | [Token::Group('{', _)])
                if self.structs.contains_key(name) =>
            {
                let given = self.value(initial)?;
                self.record(name, &given)
            }
            ([_], [Token::Group('{', inner)]) if kind != Kind::Other && inner.is_empty() => {
                Ok(Value::Int(0))
            }
            ([_], [Token::Group('{', inner)]) if !inner.iter().any(|token| token.is(",")) => {
                self.value(inner)
            }
            _ => self.value(initial),
        }
    }

    fn vector(&mut self, kind: Kind, element: &[Token], initial: &[Token]) -> Run<Value> {
        let source = match initial {
            [Token::Group('(', inner)] => {
                let given = self.values(inner)?;
                if let Some(length) = given.first().and_then(Value::count) {
                    let fill = given.get(1).cloned().unwrap_or(Value::Int(0));
                    return Ok(Value::vector(kind, length, repeat_with(|| fill.clone())));
                }
                given.into_iter().next().unwrap_or_default()
            }
            [] => return Ok(Value::vector(kind, 0, std::iter::empty())),
            _ => self.value(initial)?,
        };
        let Value::Vector(vector) = &source else { return Ok(Value::Unknown) };
        let (length, mut elements) = (vector.borrow().length, source.elements());
        // A number may stand in braces of its own.
        if let ([Token::Word(_)], [inner @ Value::Vector(_)]) = (element, &elements[..])
            && kind != Kind::Other
        {
            return Ok(inner.clone());
        }
        if let [Token::Word(name)] = element
            && self.structs.contains_key(name)
        {
            elements = elements.iter().map(|given| self.record(name, given)).collect::<Run<_>>()?;
        }
        Ok(Value::vector(kind, length, elements.into_iter()))
    }

    fn record(&mut self, name: &str, given: &Value) -> Run<Value> {
        let body = self.structs.get(name).cloned().unwrap_or_default();
        let members = self.scoped(|machine| {
            machine.sequence(&body)?;
            Ok(machine.scopes.last().cloned().unwrap_or_default())
        })?;
        members.values().zip(given.elements()).for_each(|(member, value)| member.set(value));
        Ok(Value::Record(members))
    }
}

fn statement_length(tokens: &[Token], depth: usize) -> usize {
    let after = |start: usize| match tokens.get(start..) {
        Some(rest) if depth < MAX_DEPTH => start + statement_length(rest, depth + 1),
        _ => tokens.len(),
    };
    match tokens.first() {
        Some(Token::Group('{', _)) => 1,
        Some(first) if first.is("for") || first.is("while") => after(2),
        Some(first) if first.is("if") => {
            let end = after(2);
            if tokens.get(end).is_some_and(|next| next.is("else")) { after(end + 1) } else { end }
        }
        Some(first) => {
            let ends_with_body = |at: usize| {
                tokens[at].group('{').is_some()
                    && (first.is("namespace") || tokens[at - 1].group('(').is_some())
            };
            let end = (0..tokens.len()).find(|&at| tokens[at].is(";") || ends_with_body(at));
            end.map_or(tokens.len(), |end| end + 1)
        }
        None => 0,
    }
}

/// How many tokens the type takes, if the statement is a declaration.
fn type_length(tokens: &[Token]) -> Option<usize> {
    let of_type = |token: &&Token| token.word().is_some() || token.group('<').is_some();
    let words = tokens.iter().take_while(of_type).count();
    let stars = tokens[words..].iter().take_while(|token| token.is("*") || token.is("&")).count();
    if words > 0 && stars > 0 {
        tokens.get(words + stars)?.word().map(|_| words)
    } else {
        (words > 1 && tokens[words - 1].word().is_some()).then(|| words - 1)
    }
}
