//! The templates, and the filters that keep outside text from becoming markup.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};

pub(crate) fn render(
    name: &str,
    context: impl serde::Serialize,
) -> Result<String, minijinja::Error> {
    static TEMPLATES: LazyLock<Environment<'static>> =
        LazyLock::new(|| templates().expect("the embedded templates parse"));
    TEMPLATES.get_template(name)?.render(Serde(context))
}

fn templates() -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment
        .set_syntax(SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.add_filter("line", line);
    environment.add_filter("code", code);
    environment.add_filter("cell", |markdown: &str| markdown.replace('|', "\\|"));
    environment.add_filter("sentence", sentence);
    environment.add_filter("block", |text: &str, language: Option<&str>| {
        block(text, language.unwrap_or("text"))
    });
    environment.add_template("repro", include_str!("../templates/repro.cpp.j2"))?;
    environment.add_template("helpers", include_str!("../templates/repro_helpers.h"))?;
    environment.add_template("verdict", include_str!("../templates/repro_verdict.h"))?;
    environment.add_template("script", include_str!("../templates/build_and_run_repro.sh.j2"))?;
    environment.add_template("recipes", include_str!("../templates/repro_recipes.h"))?;
    environment.add_template("issue.en", include_str!("../templates/issue.en.md.j2"))?;
    environment.add_template("issue.zh", include_str!("../templates/issue.zh.md.j2"))?;
    environment.add_template("email", include_str!("../templates/security_email.txt.j2"))?;
    Ok(environment)
}

/// On one line, without control characters.
pub(crate) fn line(text: &str) -> String {
    text.replace(
        |letter: char| letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}'),
        " ",
    )
}

pub(crate) fn shorten(text: &str, letters: usize) -> String {
    let cut = text.char_indices().nth(letters).map(|(end, _)| format!("{}…", &text[..end]));
    cut.unwrap_or_else(|| text.to_owned())
}

fn sentence(clause: &str) -> String {
    let (first, rest) = clause.split_at(clause.ceil_char_boundary(1));
    format!("{}{rest}.", first.to_uppercase())
}

/// Plain text as Markdown, with a backslash only where a character would be markup.
pub(crate) fn escaped(text: &str) -> String {
    let letters = Vec::from_iter(line(text).chars());
    let is_alphanumeric = |at: Option<usize>| {
        at.and_then(|at| letters.get(at)).is_some_and(|it| it.is_alphanumeric())
    };
    let mut markdown = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let (before, after) = (at.checked_sub(1), Some(at + 1));
        let is_markup = match letter {
            '_' => !is_alphanumeric(before) || !is_alphanumeric(after),
            '(' => before.is_some_and(|at| letters[at] == ']'),
            _ => "\\`*<&#~@".contains(letter),
        };
        markdown.extend(is_markup.then_some('\\').into_iter().chain([letter]));
    }
    markdown
}

/// A sentence whose only markup is names in backticks.
pub(crate) fn prose(text: &str) -> String {
    let parts = text.split('`').enumerate().filter(|(_, part)| !part.is_empty());
    parts.map(|(at, part)| if at % 2 == 0 { escaped(part) } else { code(part) }).collect()
}

/// A Markdown code span that no text can end.
pub(crate) fn code(text: &str) -> String {
    let (text, ticks) = (line(text), "`".repeat(longest_ticks(text) + 1));
    let space = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

/// A fenced block that no text can end.
pub(crate) fn block(text: &str, language: &str) -> String {
    let fence = "`".repeat(longest_ticks(text).max(2) + 1);
    let lines: Vec<_> = text.trim_end().lines().map(line).collect();
    format!("{fence}{language}\n{}\n{fence}", lines.join("\n"))
}

fn longest_ticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0)
}
