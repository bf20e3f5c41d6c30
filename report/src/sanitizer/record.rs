//! One report of mssanitizer, and what is stable in it.

/// Later lines of a report are neither read nor kept.
const MAX_LINES: usize = 40;
const MAX_NAME: usize = 120;
const TTK_PREFIXES: [&str; 4] = ["dyn_op_", "stc_op_", "cst_op_", "bin_op_"];
/// Frames in these paths are the toolkit's own, and the same for every kernel.
const TOOLKIT_PATHS: [&str; 5] =
    ["tikcpp/", "/asc/", "/ascendc/include/", "kernel_operator_", "kernel_tensor"];
/// An "in" after these leads to a source file, an address or a count.
const NO_KERNEL_AFTER: [&str; 3] = ["allocated", "code", "leaked"];

#[derive(Default)]
pub(super) struct Record {
    /// The first line without its numbers and names, such as `illegal read`.
    pub kind: String,
    pub size: Option<u64>,
    pub address: Option<u64>,
    pub space: Option<String>,
    pub kernel: Option<String>,
    /// The innermost frame in the kernel's own source, as `file:line`.
    pub site: Option<String>,
    pub text: String,
    lines: usize,
}

impl Record {
    /// `line` is what follows the marker; a report starts with its level.
    pub fn start(line: &str) -> Option<Self> {
        let title = line.strip_prefix("ERROR:").or_else(|| line.strip_prefix("WARNING:"))?.trim();
        let end = [" of ", " at ", " in ", " (", "(s)"].iter().filter_map(|word| title.find(word));
        let end = end.min().unwrap_or(title.len());
        // One title has an "of" of its own.
        let kind = if title.starts_with("out of bounds") { "out of bounds" } else { &title[..end] };
        let kind = kind
            .trim_end_matches([' ', ':', '.'])
            .chars()
            .filter(|letter| !letter.is_ascii_digit());
        let mut record = Self { kind: kind.take(MAX_NAME).collect(), ..Self::default() };
        record.size = word_after(title, " of size ")
            .or(word_after(title, " of "))
            .and_then(|size| size.parse().ok());
        record.add(line);
        Some(record)
    }

    pub fn add(&mut self, line: &str) {
        self.lines += 1;
        if self.lines > MAX_LINES {
            return;
        }
        self.text.extend(["====== ", line, "\n"]);
        if let Some(frame) = line.strip_prefix('#') {
            self.site = self.site.take().or_else(|| site(frame.split_once(' ')?.1));
            return;
        }
        if self.address.is_none() {
            let digits = word_after(line, "at 0x").or_else(|| word_after(line, "to 0x"));
            self.address = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        }
        if self.space.is_none() {
            let is_space = |word: &&str| {
                word.len() <= 4 && word.starts_with(|first: char| first.is_ascii_uppercase())
            };
            self.space = [" on ", " at "]
                .iter()
                .find_map(|before| word_after(line, before).filter(is_space))
                .map(String::from);
        }
        if self.kernel.is_none() && !line.starts_with("SUMMARY") {
            self.kernel = kernel(line);
        }
    }

    pub fn cause(&self) -> String {
        let place = |word, place: &Option<String>| {
            place.as_ref().map(|place| format!(" {word} {place}")).unwrap_or_default()
        };
        format!("{}{}{}", self.kind, place("on", &self.space), place("at", &self.site))
    }
}

/// A kernel's name without the test kit's prefix, the hash, the mode and the tiling key.
pub(crate) fn operator(kernel: &str) -> String {
    let name = TTK_PREFIXES.iter().find_map(|prefix| kernel.strip_prefix(prefix)).unwrap_or(kernel);
    let is_camel_case = name.starts_with(|first: char| first.is_ascii_uppercase());
    let is_suffix = |word: &str| {
        let digits = word.strip_prefix('L').unwrap_or(word);
        digits.bytes().all(|byte| byte.is_ascii_digit())
            || word.len() >= 16 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let words = name
        .split('_')
        .enumerate()
        .take_while(|(at, word)| *at == 0 || !is_camel_case && !is_suffix(word));
    words.map(|(_, word)| word).collect::<Vec<_>>().join("_")
}

pub(super) fn kernel(line: &str) -> Option<String> {
    let leads_to_kernel = |before: &str| {
        (before.is_empty() || before.ends_with(' '))
            && !NO_KERNEL_AFTER.iter().any(|word| before.trim_end().ends_with(word))
    };
    let starts = line.match_indices("in ").filter(|(at, _)| leads_to_kernel(&line[..*at]));
    let mut names = starts
        .map(|(at, word)| &line[at + word.len()..])
        .map(str::trim_start)
        .filter(|rest| !rest.starts_with("block "));
    let name = names
        .next()?
        .trim_start_matches("kernel ")
        .trim_start_matches('"')
        .trim_start_matches("void ");
    let name = name.split([' ', '(', '<', '"']).next()?.trim_end_matches([':', '.']);
    let is_file = name.contains(['.', '/']);
    (!name.is_empty() && !is_file).then(|| name.chars().take(MAX_NAME).collect())
}

fn site(frame: &str) -> Option<String> {
    if TOOLKIT_PATHS.iter().any(|path| frame.contains(path)) {
        return None;
    }
    let parts: Vec<_> = frame.rsplit('/').next()?.split(':').take(2).collect();
    Some(parts.join(":").chars().take(MAX_NAME).collect())
}

fn word_after<'a>(line: &'a str, before: &str) -> Option<&'a str> {
    line.split_once(before)?.1.split(|letter: char| !letter.is_ascii_alphanumeric()).next()
}
