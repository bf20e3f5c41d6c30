//! A draft's Markdown as HTML.

use maud::{Markup, PreEscaped};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html};

/// Drafts escape outside text themselves; even so, no markup of theirs reaches the page unseen.
pub(super) fn render(markdown: &str) -> Markup {
    let events =
        Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
            Event::Html(html) if is_fold(html.trim()) => Some(Event::Html(html)),
            Event::Html(html) | Event::InlineHtml(html) => Some(Event::Text(html)),
            Event::Start(Tag::Link { ref dest_url, .. }) if !is_web_address(dest_url) => None,
            Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
            other => Some(other),
        });
    let mut text = String::new();
    html::push_html(&mut text, events);
    PreEscaped(text)
}

pub(super) fn is_web_address(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

fn is_fold(html: &str) -> bool {
    let title =
        html.strip_prefix("<details><summary>").and_then(|rest| rest.strip_suffix("</summary>"));
    html == "</details>" || title.is_some_and(|title| !title.contains('<'))
}
