//! Where in the operator's source a hit lies, and its log without the paths of any machine.

use npufuzz_model::{Frame, Hit, Kind};

use super::Language;
use crate::hit_text;
use crate::templates::{code, shorten};

const MAX_LOG: usize = 6000;
const MAX_FRAMES: usize = 12;
const MAX_CALLERS: usize = 2;
const SOURCE_ENDINGS: [&str; 6] = [".h", ".hpp", ".c", ".cc", ".cpp", ".cce"];
const OPERATOR_FOLDERS: [&str; 3] = ["op_kernel", "op_host", "op_api"];
/// Starts of the names of libraries that hold none of an operator's own code.
const OTHER_LIBRARIES: [&str; 9] =
    ["libc.", "libc-", "libm.", "libstdc++", "libgcc", "libpthread", "libffi", "ld-", "linux-vdso"];

/// A sentence that names the file and line, or else the function.
pub(super) fn location(hit: &Hit, language: Language) -> Option<String> {
    let (zh, en, places) = match (traced_lines(hit), reported_line(hit), hit.signature.kind) {
        (lines, _, Kind::DeviceFault | Kind::Hang) if !lines.is_empty() => {
            ("kernel 停在 ", "The kernel stops at ", lines)
        }
        (lines, ..) if !lines.is_empty() => ("越界访问位于 ", "The bad access is at ", lines),
        (_, Some(line), _) => ("报错位置：", "The error text comes from ", vec![line]),
        (.., Kind::Hang) => ("卡住的位置：", "It is stuck in ", functions(hit, &[])),
        _ => ("崩溃位置：", "The crash is in ", functions(hit, &[])),
    };
    let (first, callers) = places.split_first()?;
    let folder = first.rfind('/').map_or("", |slash| &first[..=slash]);
    let callers =
        callers.iter().take(MAX_CALLERS).map(|it| code(it.strip_prefix(folder).unwrap_or(it)));
    let (first, callers) =
        (code(first), Vec::from_iter(callers).join(language.pick("、", ", from ")));
    Some(match callers.as_str() {
        "" => say!(language, "{zh}{first}。", "{en}{first}."),
        _ => say!(
            language,
            "{zh}{first}，上层调用依次为 {callers}。",
            "{en}{first}, called from {callers}."
        ),
    })
}

/// The innermost place in the operator's own code, for a cell of a table.
pub(super) fn site(hit: &Hit) -> Option<String> {
    traced_lines(hit)
        .into_iter()
        .chain(functions(hit, &["libnnopbase"]))
        .next()
        .as_deref()
        .map(code)
}

/// The call's error text and stack, and the log of a process that made this call alone.
pub(super) fn log(hit: &Hit, own_log: &str) -> String {
    // The text of a crash is the end of all that its process printed, in earlier calls too.
    let message = if hit.signature.kind == Kind::HostCrash { "" } else { &hit.message };
    let own_log = &own_log[own_log.ceil_char_boundary(own_log.len().saturating_sub(MAX_LOG))..];
    // The log repeats the error text, with the times and counters of another run.
    let words = |line: &str| line.trim().replace(|letter: char| letter.is_ascii_hexdigit(), "");
    let said = Vec::from_iter(message.lines().map(words).filter(|line| line.len() > 8));
    let is_news = |line: &&str| !said.iter().any(|said| words(line).ends_with(said));
    let frames = vendor_frames(hit).take(MAX_FRAMES).enumerate().map(|(depth, frame)| {
        format!(
            "#{depth} {} ({}+{:#x})",
            shorten(&function(frame), 200),
            frame.library,
            frame.offset
        )
    });
    let message = shorten(message, MAX_LOG);
    let lines = message.lines().chain(own_log.lines().filter(is_news));
    // The report gives the model's source lines in words.
    let lines = lines.filter(|line| !line.contains("[MODEL] ") || places(line).is_empty());
    let lines = lines.filter(|line| !line.trim().is_empty()).map(without_paths);
    Vec::from_iter(lines.chain(frames)).join("\n")
}

/// Cuts each absolute path to the part that a maintainer's tree has too.
pub(super) fn without_paths(text: &str) -> String {
    let pieces = text.split_inclusive(is_delimiter).map(|piece| {
        let is_path =
            piece.starts_with('/') && !piece.starts_with("//") && piece[1..].contains('/');
        if is_path { short_path(piece) } else { piece.to_owned() }
    });
    pieces.collect()
}

fn is_delimiter(letter: char) -> bool {
    letter.is_whitespace() || "()[]<>,;:='\"`".contains(letter)
}

fn short_path(path: &str) -> String {
    let parts = Vec::from_iter(path.split('/'));
    let folders = &parts[..parts.len() - 1];
    let in_repository = folders.iter().rposition(|it| it.starts_with("ops-")).map(|at| at + 1);
    let in_operator = || folders.iter().rposition(|it| OPERATOR_FOLDERS.contains(it));
    parts[in_repository.or_else(in_operator).unwrap_or(folders.len())..].join("/")
}

/// Each `file:line` of a text.
fn places(text: &str) -> Vec<String> {
    let text = without_paths(text);
    let words = text.split(|letter| letter != ':' && is_delimiter(letter));
    let places = words.filter_map(|word| {
        let parts = Vec::from_iter(word.split(':'));
        let is_file = |pair: &&[&str]| SOURCE_ENDINGS.iter().any(|it| pair[0].ends_with(it));
        let pair = parts.windows(2).find(is_file)?;
        Some(format!("{}:{}", pair[0], pair[1].trim_end_matches('.').parse::<u32>().ok()?))
    });
    places.collect()
}

/// From the vector core model, innermost first. Its notes on other hits tell of harmless accesses.
fn traced_lines(hit: &Hit) -> Vec<String> {
    let kind = hit.signature.kind;
    let explains = kind.traits().is_memory_safety
        || kind == Kind::Hang
        || hit_text::access(hit).is_some()
        || !hit.overruns.is_empty();
    let notes = hit.model_notes().filter(|_| explains).map(places);
    let mut lines = notes.into_iter().find(|lines| !lines.is_empty()).unwrap_or_default();
    // A note names its site by the file alone, and then again with the folders.
    if lines.get(1).is_some_and(|second| second.ends_with(&lines[0])) {
        lines.remove(0);
    }
    lines
}

/// The check or assertion that wrote the error text. Of a fault, such lines are the runtime's.
fn reported_line(hit: &Hit) -> Option<String> {
    let mut lines = hit.message.lines();
    match hit.signature.kind {
        Kind::HostCrash => None,
        Kind::Sanitizer => lines.find_map(|line| places(line).into_iter().next()),
        Kind::DeviceFault | Kind::Hang => {
            places(lines.find(|line| line.to_lowercase().contains("assert"))?).into_iter().next()
        }
        _ => lines.find_map(|line| {
            let field = |name| Some(line.split_once(name)?.1.split_once(']')?.0);
            Some(format!("{}:{}", without_paths(field("[FILE:")?), field("[LINE:")?))
        }),
    }
}

fn functions(hit: &Hit, skipped_libraries: &[&str]) -> Vec<String> {
    let skipped = || OTHER_LIBRARIES.iter().chain(skipped_libraries);
    let is_own = |frame: &&Frame| !skipped().any(|it| frame.library.starts_with(it));
    let named = vendor_frames(hit).filter(is_own).filter(|frame| frame.symbol.is_some());
    let names = named
        .map(function)
        .filter(|name| !name.starts_with("std::") && !name.starts_with("gert::"));
    names.map(|name| shorten(&name, 120)).collect()
}

/// The stack, up to where this program called the library.
fn vendor_frames(hit: &Hit) -> impl Iterator<Item = &Frame> {
    let is_library = |frame: &Frame| frame.library.contains(".so");
    let frames = hit.frames.iter().skip_while(move |frame| !is_library(frame));
    frames.take_while(move |frame| is_library(frame) && !frame.library.starts_with("libffi"))
}

fn function(frame: &Frame) -> String {
    let symbol = frame.symbol.as_deref().unwrap_or("?");
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let name = parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok());
    name.unwrap_or_else(|| symbol.to_owned())
}
