//! C++ source as a tree of tokens, without what does not bear on values.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    Word(Rc<str>),
    Int(i64),
    Float(f64),
    Text(Rc<str>),
    Mark(Rc<str>),
    /// What stands between brackets; `<` opens template arguments.
    Group(char, Rc<[Token]>),
}

const MAX_NESTING: usize = 48;
const IGNORED_WORDS: &[&str] = &["const", "constexpr", "static", "inline", "extern", "volatile"];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    crate::compile(
        r#"(?xs-u) (?<skip> //(?u:[^\n])* | /\*(?u:.)*?\*/ | \w*:: )
        | \#[\ \t]*define[\ \t]+(?<macro>\w+)[\ \t]+(?<body>(?u:[^\n\\])+)\n
        | (?<directive> \#(?:\\\n|(?u:[^\n]))* )
        | "(?<text>(?u:\\.|[^"\\\n])*)" | '(?<letter>(?u:\\.|[^'\\\n]))'
        | (?<number> \.?\d(?:[eE][-+]|[\w.])* ) | (?<word>\w+)
        | <<=? | >>=? | -> | \+\+ | -- | && | \|\| | [-+*/%&|^<>=!]= | [[:punct:]]"#,
    )
});

/// Nothing, if brackets nest too deeply.
pub fn tokenize(source: &str) -> Option<Vec<Token>> {
    let mut open = vec![(' ', Vec::new())];
    for found in TOKEN.captures_iter(source) {
        let text = &found[0];
        let token = if found.name("skip").or(found.name("directive")).is_some() {
            continue;
        } else if let Some(name) = found.name("macro") {
            let body = found["body"].replace('#', "");
            let definition = tokenize(&format!("auto {} = {body}\n;", name.as_str()))?;
            open.last_mut()?.1.extend(definition);
            continue;
        } else if let Some(text) = found.name("text") {
            Token::Text(text.as_str().into())
        } else if let Some(letter) = found.name("letter") {
            Token::Int(if let [byte] = letter.as_str().as_bytes() { (*byte).into() } else { 0 })
        } else if found.name("number").is_some() {
            number(text).unwrap_or_else(|| Token::Word(text.into()))
        } else if IGNORED_WORDS.contains(&text) {
            continue;
        } else if found.name("word").is_some() {
            Token::Word(text.into())
        } else if let "(" | "[" | "{" = text {
            open.push((text.chars().next()?, Vec::new()));
            (open.len() <= MAX_NESTING).then_some(())?;
            continue;
        } else if matches!(text, ")" | "]" | "}") && open.len() > 1 {
            close(&mut open)?
        } else {
            Token::Mark(text.into())
        };
        open.last_mut()?.1.push(token);
    }
    while open.len() > 1 {
        let group = close(&mut open)?;
        open.last_mut()?.1.push(group);
    }
    Some(fold_templates(&open.pop()?.1))
}

fn close(open: &mut Vec<(char, Vec<Token>)>) -> Option<Token> {
    let (bracket, tokens) = open.pop()?;
    Some(Token::Group(bracket, fold_templates(&tokens).into()))
}

fn number(text: &str) -> Option<Token> {
    let text = text.to_ascii_lowercase();
    let text = text.trim_end_matches(['u', 'l']);
    if let Some(digits) = text.strip_prefix("0x") {
        i64::from_str_radix(digits, 16).ok().map(Token::Int)
    } else if let Some(digits) = text.strip_prefix("0b") {
        i64::from_str_radix(digits, 2).ok().map(Token::Int)
    } else {
        let float = || text.trim_end_matches('f').parse().ok().map(Token::Float);
        text.parse().ok().map(Token::Int).or_else(float)
    }
}

fn fold_templates(tokens: &[Token]) -> Vec<Token> {
    let (mut folded, mut at) = (Vec::<Token>::new(), 0);
    while let Some(token) = tokens.get(at) {
        let name = folded.last().and_then(Token::word).filter(|_| token.is("<"));
        let length = name.and_then(|name| template_length(name, &tokens[at + 1..]));
        folded.push(match length {
            Some(length) => Token::Group('<', tokens[at + 1..][..length].into()),
            None => token.clone(),
        });
        at += length.map_or(1, |length| length + 2);
    }
    folded
}

/// How many tokens the template arguments after `name<` take, unless this is a comparison.
fn template_length(name: &str, rest: &[Token]) -> Option<usize> {
    let known = ["vector", "array", "template", "_ptr", "_cast", "_limits", "_distribution"];
    if !known.iter().any(|ending| name.ends_with(ending)) {
        return matches!(rest, [Token::Word(_), end, ..] if end.is(">")).then_some(1);
    }
    let mut depth = 1;
    rest.iter().take(32).position(|token| {
        depth +=
            i32::from(token.is("<")) - i32::from(token.is(">")) - 2 * i32::from(token.is(">>"));
        depth <= 0
    })
}

impl Token {
    /// Whether this is the given mark or word.
    pub fn is(&self, text: &str) -> bool {
        matches!(self, Self::Mark(own) | Self::Word(own) if **own == *text)
    }

    pub fn word(&self) -> Option<&str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    pub fn group(&self, bracket: char) -> Option<&Rc<[Token]>> {
        match self {
            Self::Group(own, tokens) if *own == bracket => Some(tokens),
            _ => None,
        }
    }
}

/// The parts between commas; a comma may trail.
pub fn comma_separated(tokens: &[Token]) -> impl Iterator<Item = &[Token]> {
    tokens.split(|token| token.is(",")).filter(|part| !part.is_empty())
}

/// Whether any word, at any depth, is of a kind.
pub fn mentions(tokens: &[Token], wanted: &impl Fn(&str) -> bool) -> bool {
    tokens.iter().any(|token| match token {
        Token::Word(word) => wanted(word),
        Token::Group(_, inner) => mentions(inner, wanted),
        _ => false,
    })
}
