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
    environment.add_filter("cell", |text: &str| code(text).replace('|', "\\|"));
    environment.add_filter("block", |text: &str, language: Option<&str>| {
        block(text, language.unwrap_or("text"))
    });
    environment.add_template("repro", include_str!("../templates/repro.cpp.j2"))?;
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
