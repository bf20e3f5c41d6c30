//! A page's Markdown as nested lines of plain text, and its tables.

use std::ops::RangeInclusive;

use npufuzz_model::Soc;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::products;
use super::tables::{Cell, Table};
use crate::pattern;

#[derive(Default)]
pub struct Outline {
    pub lines: Vec<Line>,
    pub tables: Vec<Table>,
    /// The lines that comment markers reserve for some products.
    marked: Vec<(RangeInclusive<u32>, Vec<Soc>)>,
}

#[derive(Clone, Default)]
pub struct Line {
    pub number: u32,
    pub depth: usize,
    pub is_heading: bool,
    pub text: String,
}

/// A line of text with the context that limits what it means.
#[derive(Debug, Clone, Default)]
pub struct Passage {
    pub line: u32,
    pub text: String,
    /// Absent where it holds for all products.
    pub socs: Option<Vec<Soc>>,
    /// The texts that it stands under, outermost first.
    pub headings: Vec<String>,
}

impl Outline {
    pub fn parse(text: &str) -> Self {
        let starts: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset + 1).collect();
        let line_at = |offset| 1 + starts.partition_point(|&start| start <= offset) as u32;
        let mut outline = Self { marked: markers(text), ..Self::default() };
        // Tables are indented and hold empty lines, at which Markdown would end them. They and
        // comments are blanked in place, which keeps every position.
        let mut markdown = text.to_owned();
        for found in pattern!(r"(?s)<table\b.*?(</table>|\n##)|<!--.*?-->").find_iter(text) {
            let html = found.as_str().trim_end_matches('#');
            if html.starts_with("<table") {
                outline.tables.push(Table::parse(html, line_at(found.start())));
            }
            let blank: String =
                html.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect();
            markdown.replace_range(found.start()..found.start() + html.len(), &blank);
        }
        // A fence that is never closed would swallow the sections after it.
        let sections = pattern!(r"(?m)^## ").find_iter(&markdown).map(|found| found.start());
        let cuts: Vec<_> = [0].into_iter().chain(sections).chain([markdown.len()]).collect();
        for cut in cuts.windows(2) {
            outline.read_markdown(&markdown[cut[0]..cut[1]], |offset| line_at(cut[0] + offset));
        }
        outline.lines = outline.lines.into_iter().filter_map(Line::tidy).collect();
        outline
    }

    fn read_markdown(&mut self, markdown: &str, line_at: impl Fn(usize) -> u32) {
        let (mut depth, mut in_cell, mut in_code) = (1, false, false);
        for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
            let line = |depth| Line { number: line_at(range.start), depth, ..Line::default() };
            match event {
                Event::Start(Tag::Heading { .. }) => {
                    self.lines.push(Line { is_heading: true, ..line(0) })
                }
                Event::Start(Tag::List(_)) => depth += 2,
                Event::End(TagEnd::List(_)) => depth -= 2,
                Event::Start(Tag::Item) => self.lines.push(line(depth - 1)),
                Event::Start(Tag::Paragraph) | Event::SoftBreak | Event::HardBreak
                    if self.lines.last().is_none_or(|last| !last.text.is_empty()) =>
                {
                    let is_break = !matches!(event, Event::Start(_));
                    let number = line_at(if is_break { range.end } else { range.start });
                    self.lines.push(Line { number, ..line(depth) });
                }
                Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock) => in_code = true,
                Event::End(TagEnd::CodeBlock | TagEnd::HtmlBlock) => in_code = false,
                Event::Start(Tag::Table(_)) => {
                    self.tables.push(Table { line: line_at(range.start), rows: Vec::new() });
                }
                Event::Start(Tag::TableHead | Tag::TableRow) => {
                    self.tables
                        .last_mut()
                        .into_iter()
                        .for_each(|table| table.rows.push(Vec::new()));
                }
                Event::Start(Tag::TableCell) => {
                    in_cell = true;
                    self.lines.push(line(0));
                }
                Event::End(TagEnd::TableCell) => {
                    in_cell = false;
                    self.end_cell();
                }
                Event::Text(text) | Event::Html(text) if in_code => {
                    for (number, text) in (line_at(range.start)..).zip(text.lines()) {
                        let text =
                            pattern!(r"^\s*[-*] |</?[a-z]+[^<>]*>").replace_all(text, "").into();
                        self.lines.push(Line { number, text, ..line(depth) });
                    }
                }
                Event::InlineHtml(tag) if tag.starts_with("<br") && in_cell => self.append("。"),
                Event::InlineHtml(tag) if tag.starts_with("<sup") => self.append("^"),
                // Stars between sizes are products, not emphasis.
                Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => self.append("*"),
                Event::Text(text) | Event::Code(text) => self.append(&text),
                _ => {}
            }
        }
    }

    fn append(&mut self, text: &str) {
        if let Some(line) = self.lines.last_mut() {
            line.text.push_str(text);
        }
    }

    fn end_cell(&mut self) {
        let lines = self.lines.pop().and_then(Line::tidy).into_iter().collect();
        if let Some(row) = self.tables.last_mut().and_then(|table| table.rows.last_mut()) {
            row.push(Cell { lines });
        }
    }

    /// The products that the last of these lines speaks of, and so a table that follows them.
    pub fn socs_after<'a>(&self, lines: impl Iterator<Item = &'a Line>) -> Option<Vec<Soc>> {
        let lines: Vec<_> = lines.collect();
        let named = products::leading(&lines.last()?.text).map(|(socs, _)| socs);
        named.or_else(|| self.passages(lines).pop()?.socs)
    }

    /// Gives each line the products and the headings that it stands under.
    pub fn passages<'a>(&self, lines: impl IntoIterator<Item = &'a Line>) -> Vec<Passage> {
        let lines: Vec<_> = lines.into_iter().filter(|line| !line.is_label()).collect();
        // Each open line, with its depth and whether it also governs the lines beside it.
        let mut open: Vec<(usize, bool, Passage)> = Vec::new();
        let mut passages = Vec::new();
        for (position, line) in lines.iter().enumerate() {
            let introduces = line.text.ends_with([':', '：']);
            let named = products::leading(&line.text);
            let continues = !introduces && named.is_none();
            open.retain(|&(depth, governs_siblings, _)| {
                depth < line.depth || depth == line.depth && governs_siblings && continues
            });
            let above = open.last().map(|(_, _, above)| above.clone()).unwrap_or_default();
            let marked = self.marked.iter().rfind(|(range, _)| range.contains(&line.number));
            let text = named.as_ref().map_or(line.text.as_str(), |(_, rest)| rest).to_owned();
            let socs =
                named.map(|(socs, _)| socs).or(above.socs).or(marked.map(|(_, socs)| socs.clone()));
            let headings =
                above.headings.into_iter().chain([above.text]).filter(|text| !text.is_empty());
            let passage = Passage { line: line.number, text, socs, headings: headings.collect() };
            let has_children = lines.get(position + 1).is_some_and(|next| next.depth > line.depth);
            open.push((line.depth, introduces && !has_children, passage.clone()));
            passages.extend((!passage.text.is_empty()).then_some(passage));
        }
        passages
    }
}

impl Line {
    pub fn tidy(mut self) -> Option<Self> {
        self.text = self.text.replace("**", "").split_whitespace().collect::<Vec<_>>().join(" ");
        (!self.text.is_empty()).then_some(self)
    }

    /// The title, if this line starts one of the parts that every page has.
    pub fn section(&self) -> Option<&str> {
        let is_part = || {
            pattern!(r"^(aclnn\w+$|约束(说明|与限制)|调用示例|功能说明|函数原型)")
                .is_match(&self.text)
        };
        (self.is_heading && is_part()).then_some(&self.text)
    }

    fn is_label(&self) -> bool {
        pattern!(r"^(参数说明|返回值)\s*[:：]?$").is_match(&self.text)
    }
}

fn markers(text: &str) -> Vec<(RangeInclusive<u32>, Vec<Soc>)> {
    let mut marked: Vec<(RangeInclusive<u32>, Vec<Soc>)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        if let Some(found) = pattern!(r#"^\s*<!--\s*npu="([^"]*)""#).captures(line) {
            let socs = found[1].split(',').filter_map(|id| id.trim().parse().ok());
            marked.push((number..=u32::MAX, socs.collect()));
        } else if line.contains("<!-- end")
            && let Some((range, _)) = marked.iter_mut().rfind(|(range, _)| *range.end() == u32::MAX)
        {
            *range = *range.start()..=number;
        }
    }
    marked
}
