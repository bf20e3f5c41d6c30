//! The comment by which a later import knows who wrote a file, and for which facts of the page.
//!
//! It is in the file itself, so that it survives copying and the folder holds nothing but contracts.

use super::facts::Baseline;
use crate::rule_ids::digest;

const START: &str = "# For the next import:";

#[derive(Debug, PartialEq)]
pub struct Stamp {
    /// The page that the contract was written for, if that is known.
    pub baseline: Option<Baseline>,
    pub author: Author,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Author {
    /// An import can make the file again.
    Import,
    /// An import made it from a user's files, and nobody has edited it since.
    ImportForUser,
    User,
}

impl Stamp {
    pub fn read(text: &str) -> Option<Self> {
        let words = text.lines().find_map(|line| line.strip_prefix(START))?.split_whitespace();
        let value = |key: &str| words.clone().find_map(|word| word.strip_prefix(key));
        let numbers = |key| {
            let numbers = value(key)?.split(',').filter(|number| !number.is_empty());
            numbers.map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()
        };
        let baseline = || {
            let digest = value("facts=")?.to_owned();
            Some(Baseline { digest, landmarks: numbers("lines=")?, unread: numbers("unread=")? })
        };
        let sum = checksum(text);
        let author = match (value("made="), value("copied=")) {
            (Some(made), _) if made == sum => Author::Import,
            (_, Some(copied)) if copied == sum => Author::ImportForUser,
            _ => Author::User,
        };
        Some(Self { baseline: baseline(), author })
    }

    /// The text with this stamp as its last line, in place of any other.
    pub fn put_on(&self, text: &str) -> String {
        let list = |lines: &[u32]| Vec::from_iter(lines.iter().map(u32::to_string)).join(",");
        let baseline = self.baseline.as_ref().map(|Baseline { digest, landmarks, unread }| {
            format!(" facts={digest} lines={} unread={}", list(landmarks), list(unread))
        });
        let author = match self.author {
            Author::Import => format!(" made={}", checksum(text)),
            Author::ImportForUser => format!(" copied={}", checksum(text)),
            Author::User => String::new(),
        };
        let body: String = text.split_inclusive('\n').filter(|line| !is_stamp(line)).collect();
        let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        format!("{}{end}{end}{START}{}{author}{end}", body.trim_end(), baseline.unwrap_or_default())
    }
}

fn is_stamp(line: &str) -> bool {
    line.starts_with(START)
}

/// Line ends and blank lines are no edit.
fn checksum(text: &str) -> String {
    let lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty() && !is_stamp(line));
    digest(&Vec::from_iter(lines).join("\n"), 8)
}
