//! Evaluating expressions. What cannot be followed is unknown, and stays so.

use std::rc::Rc;

use super::library;
use super::statements::{Jump, Machine, Run};
use super::tokens::Token::{self, Group, Mark, Word};
use super::tokens::comma_separated;
use super::value::{Kind, Place, Value};

const ASSIGNMENT: u8 = 0;

impl Machine {
    pub fn value(&mut self, tokens: &[Token]) -> Run<Value> {
        Ok(self.place(tokens)?.get())
    }

    pub fn values(&mut self, tokens: &[Token]) -> Run<Vec<Value>> {
        comma_separated(tokens).map(|part| self.value(part)).collect()
    }

    pub fn place(&mut self, tokens: &[Token]) -> Run<Place> {
        self.step(|machine| match weakest_operator(tokens) {
            Some((at, operator)) => machine.binary(&tokens[..at], operator, &tokens[at + 1..]),
            None => machine.prefixed(tokens),
        })
    }

    fn binary(&mut self, left: &[Token], operator: &str, right: &[Token]) -> Run<Place> {
        let target = self.place(left)?;
        let value = match (operator, target.get().truth()) {
            ("?", Some(truth)) => {
                let mut arms = right.splitn(2, |token| token.is(":"));
                return self.place(arms.nth((!truth).into()).unwrap_or_default());
            }
            ("&&", Some(false)) | ("||", Some(true)) => Some(target.get()),
            ("&&" | "||", Some(_)) => Some(self.value(right)?),
            ("=", _) => Some(self.value(right)?),
            _ if precedence(operator) == Some(ASSIGNMENT) => {
                target.get().binary(operator.trim_end_matches('='), &self.value(right)?)
            }
            _ => target.get().binary(operator, &self.value(right)?),
        }
        .unwrap_or_default();
        if precedence(operator) == Some(ASSIGNMENT) && operator != "?" {
            target.set(value.clone());
        }
        Ok(value.into())
    }

    fn prefixed(&mut self, tokens: &[Token]) -> Run<Place> {
        let value = match tokens {
            [Mark(operator), rest @ ..] => {
                let operand = self.place(rest)?;
                match &**operator {
                    "&" => Some(self.numbers_from(rest)?.unwrap_or(Value::Pointer(operand))),
                    "*" => return Ok(operand.element(Some(0))),
                    "!" => operand.get().truth().map(|truth| Value::Int((!truth).into())),
                    "++" | "--" => {
                        count(&operand, operator);
                        return Ok(operand);
                    }
                    sign => Value::Int(0).binary(sign, &operand.get()),
                }
            }
            [Group('(', ctype), rest @ ..] if is_cast(ctype, rest) => {
                Some(Kind::of_type(ctype).convert(self.value(rest)?))
            }
            [new, rest @ ..] if new.is("new") => {
                return self.place(&rest[usize::from(matches!(rest, [Group('(', _), ..]))..]);
            }
            _ => return self.postfixed(tokens),
        };
        Ok(value.unwrap_or_default().into())
    }

    /// The address of the first number of an array is that of them all.
    fn numbers_from(&mut self, element: &[Token]) -> Run<Option<Value>> {
        match element {
            [Group('(', inner)] => self.numbers_from(inner),
            [array @ Word(_), Group('[', index)] if **index == [Token::Int(0)] => {
                let array = self.place(std::slice::from_ref(array))?;
                Ok(array.element(Some(0)).get().number().map(|_| array.get()))
            }
            _ => Ok(None),
        }
    }

    fn postfixed(&mut self, tokens: &[Token]) -> Run<Place> {
        let value = match tokens {
            [Token::Int(value)] => Value::Int(*value),
            [Token::Float(value)] => Value::Float(*value),
            [Token::Text(text)] => Value::Text(text.clone()),
            [Word(name)] => {
                return Ok(self.variable(name).unwrap_or_else(|| self.named(name).into()));
            }
            [Group('(', inner)] => return self.place(comma_separated(inner).next().unwrap_or(&[])),
            [Group('{', inner)] => {
                let values = self.values(inner)?;
                Value::vector(Kind::Other, values.len(), values.into_iter())
            }
            [Word(name), Group('<', ctype), Group('(', inner)] if name.ends_with("_cast") => {
                Kind::of_type(ctype).convert(self.value(inner)?)
            }
            [name, Group('<', _), _] if name.is("vector") => {
                self.construct(&tokens[..2], &tokens[2..])?
            }
            [Word(_), Group('(', inner)] if Kind::of_type(&tokens[..1]) != Kind::Other => {
                Kind::of_type(&tokens[..1]).convert(self.value(inner)?)
            }
            [name, Group('(', inner)] if name.is("sizeof") => self.size_of(inner)?,
            [Word(name), Group('(', inner)] | [Word(name), Group('<', _), Group('(', inner)] => {
                return self.invoke(name, inner);
            }
            [object @ .., dot, Word(method), Group('(', inner)] if dot.is(".") => {
                let object = self.place(object)?;
                library::method(&object, method, &self.values(inner)?).unwrap_or_default()
            }
            [object @ .., dot, Word(member)] if dot.is(".") => {
                return Ok(self.place(object)?.member(member));
            }
            [object @ .., arrow, Word(member)] if arrow.is("->") => {
                return Ok(self.place(object)?.element(Some(0)).member(member));
            }
            [object @ .., Group('[', index)] => {
                return Ok(self.place(object)?.element(self.value(index)?.int()));
            }
            [object @ .., Mark(operator)] => count(&self.place(object)?, operator),
            _ => Value::Unknown,
        };
        Ok(value.into())
    }

    fn named(&self, name: &Rc<str>) -> Value {
        if self.functions.contains_key(name) {
            return Value::Function(name.clone());
        }
        library::constant(name).unwrap_or_default()
    }

    /// In elements, which keeps `sizeof(array) / sizeof(array[0])` right.
    fn size_of(&mut self, operand: &[Token]) -> Run<Value> {
        Ok(library::method(&self.place(operand)?, "size", &[]).unwrap_or(Value::Int(1)))
    }

    fn invoke(&mut self, name: &str, arguments: &[Token]) -> Run<Place> {
        // The other arguments of a checking macro run only on failure.
        let evaluated = if name.contains("CHECK") { 1 } else { usize::MAX };
        let parts = comma_separated(arguments).take(evaluated);
        let places = parts.map(|part| self.place(part)).collect::<Run<Vec<_>>>()?;
        let values: Vec<_> = places.iter().map(Place::get).collect();
        if name == self.wanted {
            self.arguments = Some(values);
            return Err(Jump::Stop);
        }
        let (callee, places) = match (name, &places[..]) {
            ("ref" | "move", [only]) => return Ok(only.clone()),
            ("thread" | "emplace_back", [_, rest @ ..]) => (started_function(&values[0]), rest),
            _ => (None, &places[..]),
        };
        Ok(match self.functions.get(callee.as_deref().unwrap_or(name)).cloned() {
            Some(overloads) => self.call(&overloads, places)?,
            None => library::function(name, places, &values).unwrap_or_default(),
        }
        .into())
    }
}

fn started_function(value: &Value) -> Option<Rc<str>> {
    let target = if let Value::Pointer(target) = value { target.get() } else { value.clone() };
    if let Value::Function(name) = target { Some(name) } else { None }
}

/// Applies `++` or `--`, and gives the value from before.
fn count(place: &Place, operator: &str) -> Value {
    let before = place.get();
    place.set(before.binary(&operator[..1], &Value::Int(1)).unwrap_or_default());
    before
}

fn is_cast(inside: &[Token], rest: &[Token]) -> bool {
    match rest.first() {
        None | Some(Group('[', _)) => false,
        Some(Mark(_)) => names_type(inside),
        Some(_) => true,
    }
}

fn names_type(tokens: &[Token]) -> bool {
    tokens.last().is_some_and(|last| last.is("*"))
        || matches!(tokens, [Word(_)] if Kind::of_type(tokens) != Kind::Other)
}

/// The binary operator that is applied last.
fn weakest_operator(tokens: &[Token]) -> Option<(usize, &str)> {
    let operators = tokens.windows(2).enumerate().filter_map(|(before, pair)| match pair {
        [Mark(previous), _] if !matches!(&**previous, "++" | "--") => None,
        [Group('(', inside), _] if names_type(inside) => None,
        [_, Mark(operator)] => Some((precedence(operator)?, before + 1, &**operator)),
        _ => None,
    });
    let groups_rightwards = |rank: u8, at: usize| if rank == ASSIGNMENT { at } else { !at };
    let weakest = operators.min_by_key(|&(rank, at, _)| (rank, groups_rightwards(rank, at)));
    weakest.map(|(_, at, operator)| (at, operator))
}

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "|=" | "&=" | "<<=" | ">>=" | "?" => ASSIGNMENT,
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | "<=" | ">" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}
