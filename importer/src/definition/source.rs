//! Reading `OpDef` classes. Their constructors are chains of calls, with lists in variables.

use std::collections::HashMap;
use std::str::FromStr;

use npufuzz_model::{Arg, Soc};

use super::{Attribute, Definition, Listing, Operand, Passing, Presence};
use crate::example::Token::{self, Group, Word};
use crate::example::{comma_separated, mentions, tokenize};
use crate::pattern;

/// Variables that name each other in a ring end here.
const MAX_INDIRECTIONS: usize = 8;

type Call<'t> = (&'t str, &'t [Token]);

#[derive(Default)]
struct Reader<'t> {
    /// Variables, and functions by what they return.
    values: HashMap<&'t str, &'t [Token]>,
    configs: HashMap<&'t str, Vec<Operand>>,
    current: Option<Definition>,
    finished: Vec<Definition>,
}

pub fn definitions(text: &str) -> Result<Vec<Definition>, String> {
    if !text.contains("OpDef") {
        return Ok(Vec::new());
    }
    let tokens = tokenize(text).ok_or("its brackets nest too deeply")?;
    let mut reader = Reader::default();
    reader.block(&tokens);
    Ok(reader.finished)
}

impl<'t> Reader<'t> {
    fn block(&mut self, tokens: &'t [Token]) {
        let mut start = 0;
        for (at, token) in tokens.iter().enumerate() {
            match token {
                Group('{', body) if mentions_statement(body) => self.body(&tokens[start..at], body),
                _ if token.is(";") => self.statement(&tokens[start..at]),
                _ => continue,
            }
            start = at + 1;
        }
    }

    fn body(&mut self, head: &'t [Token], body: &'t [Token]) {
        match head {
            [.., Word(name), _, _, base] if base.is("OpDef") => {
                self.current = Some(Definition { name: name.to_string(), ..Definition::default() });
                self.block(body);
                self.finished.extend(self.current.take());
            }
            [first, ..] if first.is("for") || first.is("while") => {
                self.doubt("a loop is not followed".into())
            }
            [.., Word(function), Group('(', _)] => {
                self.block(body);
                if let [.., last, result, _] = body
                    && last.is("return")
                {
                    self.assign(function, std::slice::from_ref(result));
                }
            }
            _ => self.block(body),
        }
    }

    fn statement(&mut self, tokens: &'t [Token]) {
        let calls =
            tokens.windows(2).filter_map(|pair| Some((pair[0].word()?, &**pair[1].group('(')?)));
        let calls: Vec<Call<'t>> = calls.collect();
        let assigned = tokens.iter().position(|token| token.is("="));
        match (tokens, assigned) {
            (_, Some(at @ 1..)) if !calls.iter().any(|(name, _)| is_entry(name)) => {
                tokens[at - 1]
                    .word()
                    .into_iter()
                    .for_each(|name| self.assign(name, &tokens[at + 1..]));
            }
            ([.., ctype, Word(name)] | [.., ctype, Word(name), Group('(', _)], _)
                if ctype.is("OpAICoreConfig") =>
            {
                self.configs.insert(name, Vec::new());
            }
            ([_, .., Word(name), list @ Group('{', _)], _) => {
                self.assign(name, std::slice::from_ref(list))
            }
            ([Word(config), dot, ..], _) if dot.is(".") && self.configs.contains_key(&**config) => {
                if let Some(operand) = self.operand(&calls) {
                    self.configs.entry(config).or_default().push(operand);
                }
            }
            _ => self.registration(&calls),
        }
    }

    fn assign(&mut self, name: &'t str, value: &'t [Token]) {
        if let Some(config) = self.config(value) {
            self.configs.insert(name, config);
        } else {
            self.values.insert(name, self.resolved(value));
        }
    }

    fn config(&self, tokens: &[Token]) -> Option<Vec<Operand>> {
        self.configs.get(tokens.first()?.word()?).cloned()
    }

    fn resolved(&self, mut tokens: &'t [Token]) -> &'t [Token] {
        for _ in 0..MAX_INDIRECTIONS {
            let ([Word(name)] | [Word(name), Group('(', _)]) = tokens else { break };
            let Some(value) = self.values.get(&**name) else { break };
            tokens = value;
        }
        tokens
    }

    fn registration(&mut self, calls: &[Call<'t>]) {
        let Some(&(first, _)) = calls.first().filter(|_| self.current.is_some()) else { return };
        let (operand, attribute) = (self.operand(calls), self.attribute(calls));
        let added = calls.iter().filter(|(name, _)| *name == "AddConfig");
        let configs: Vec<_> =
            added.filter_map(|(_, arguments)| self.added_config(arguments)).collect();
        let is_known = pattern!(
            "^(AICore|AICPU|HostCPU|MC2|Set[A-Z].*|Comment|EnableFallBack|FormatMatchMode|OpProtoPost)$"
        );
        if operand.is_none() && attribute.is_none() && !is_known.is_match(first) {
            self.doubt(format!("the call of `{first}` is not followed"));
        }
        if let Some(definition) = &mut self.current {
            definition.operands.extend(operand);
            definition.attributes.extend(attribute);
            definition.configs.extend(configs);
        }
    }

    fn added_config(&mut self, arguments: &'t [Token]) -> Option<(String, Vec<Operand>)> {
        let mut arguments = comma_separated(arguments);
        let Some(soc) = self.text(arguments.next()?) else {
            self.doubt("the name of a SoC is not a string".into());
            return None;
        };
        let operands = arguments.next().map_or(Some(Vec::new()), |config| self.config(config));
        if operands.is_none() && soc.parse::<Soc>().is_ok() {
            self.doubt(format!("the configuration of {soc} is not followed"));
        }
        Some((soc, operands.unwrap_or_default()))
    }

    fn operand(&mut self, calls: &[Call<'t>]) -> Option<Operand> {
        let (&(kind @ ("Input" | "Output"), name), settings) = calls.split_first()? else {
            return None;
        };
        let mut operand =
            Operand { name: self.text(name)?, is_output: kind == "Output", ..Operand::default() };
        for &(setting, arguments) in settings {
            if self.set(&mut operand, setting, arguments).is_none() {
                self.doubt(format!("`{setting}` of `{}` is not understood", operand.name));
            }
        }
        Some(operand)
    }

    fn set(&self, operand: &mut Operand, setting: &str, arguments: &'t [Token]) -> Option<()> {
        match setting {
            "ParamType" => operand.presence = self.presence(arguments)?,
            "DataType" => operand.dtypes = Listing::Column(self.list(arguments, "DT_")?),
            "DataTypeList" => operand.dtypes = Listing::Choice(self.list(arguments, "DT_")?),
            "Format" => operand.formats = Listing::Column(self.list(arguments, "FORMAT_")?),
            "FormatList" => operand.formats = Listing::Choice(self.list(arguments, "FORMAT_")?),
            "Scalar" => operand.passing = Passing::Scalar,
            "ScalarList" => operand.passing = Passing::ScalarList,
            "ValueDepend" => operand.passing = Passing::HostArray,
            "Version" => operand.version = self.integer(arguments)?,
            "Follow" => {
                let leader = self.text(comma_separated(arguments).next()?)?;
                let is_only = |kinds: [&str; 2]| mentions(arguments, &|word| kinds.contains(&word));
                if !is_only(["FORMAT", "SHAPE"]) {
                    operand.dtype_of = Some(leader.clone());
                }
                if !is_only(["FORMAT", "DTYPE"]) {
                    operand.shape_of = Some(leader);
                }
            }
            // These bear on the kernel's build and launch, not on what a call may be.
            "UnknownShapeFormat"
            | "AutoContiguous"
            | "IgnoreContiguous"
            | "InitValue"
            | "Comment"
            | "To"
            | "OutputShapeDependOnCompute"
            | "DataTypeForBinQuery"
            | "FormatForBinQuery" => {}
            _ => return None,
        }
        Some(())
    }

    fn attribute(&mut self, calls: &[Call<'t>]) -> Option<Attribute> {
        let (&("Attr", name), settings) = calls.split_first()? else { return None };
        let mut attribute = Attribute { name: self.text(name)?, ..Attribute::default() };
        for &(setting, arguments) in settings {
            match (setting, self.presence(arguments), self.integer(arguments)) {
                ("AttrType", Some(presence), _) => {
                    attribute.is_optional = presence == Presence::Optional
                }
                ("Version", _, Some(version)) => attribute.version = version,
                ("Comment", ..) => {}
                _ if ctype_of(setting).is_some() => {
                    (attribute.ctype, attribute.default) =
                        (ctype_of(setting), self.literal(arguments));
                }
                _ => self.doubt(format!("`{setting}` of `{}` is not understood", attribute.name)),
            }
        }
        Some(attribute)
    }

    fn presence(&self, tokens: &'t [Token]) -> Option<Presence> {
        Some(match self.resolved(tokens).first()?.word()? {
            "REQUIRED" => Presence::Required,
            "OPTIONAL" | "VIRTUAL" => Presence::Optional,
            "DYNAMIC" => Presence::Dynamic,
            _ => return None,
        })
    }

    fn list<T: FromStr>(&self, tokens: &'t [Token], prefix: &str) -> Option<Vec<T>> {
        let member = |tokens| match self.resolved(tokens) {
            [Word(name)] => name.strip_prefix(prefix)?.parse().ok(),
            _ => None,
        };
        comma_separated(self.resolved(tokens).last()?.group('{')?).map(member).collect()
    }

    fn literal(&self, tokens: &'t [Token]) -> Option<Arg> {
        Some(match self.resolved(tokens) {
            [Token::Int(number)] => Arg::Int((*number).into()),
            [Token::Float(number)] => Arg::Float(*number),
            [sign, Token::Int(number)] if sign.is("-") => Arg::Int(-i128::from(*number)),
            [sign, Token::Float(number)] if sign.is("-") => Arg::Float(-number),
            [Token::Text(text)] => Arg::Text(text.to_string()),
            _ => return None,
        })
    }

    fn text(&self, tokens: &'t [Token]) -> Option<String> {
        if let Arg::Text(text) = self.literal(tokens)? { Some(text) } else { None }
    }

    fn integer(&self, tokens: &'t [Token]) -> Option<i64> {
        if let [Token::Int(number)] = self.resolved(tokens) { Some(*number) } else { None }
    }

    fn doubt(&mut self, problem: String) {
        self.current
            .iter_mut()
            .for_each(|definition| definition.not_understood.push(problem.clone()));
    }
}

/// A body has statements, where a list has none.
fn mentions_statement(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| {
        token.is(";") || token.group('{').is_some_and(|inner| mentions_statement(inner))
    })
}

fn is_entry(call: &str) -> bool {
    matches!(call, "Input" | "Output" | "Attr" | "AddConfig")
}

fn ctype_of(setting: &str) -> Option<&'static str> {
    Some(match setting {
        "Int" => "int64_t",
        "Float" => "double",
        "Bool" => "bool",
        "String" => "char*",
        "ListInt" => "const aclIntArray*",
        "ListFloat" => "const aclFloatArray*",
        "ListBool" => "const aclBoolArray*",
        _ => return None,
    })
}
