//! The words for each kind of finding, and the headings of the vendor's issue templates.

use npufuzz_model::{Hit, Kind, Number, StraySite};

use super::Template;

/// Such as `1 byte` or `2 bytes`.
pub(super) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Without the digits that a float of 32 bits only seems to have.
pub(super) fn number(number: Number) -> String {
    match number {
        Number::Float(value) if f64::from(value as f32) == value => format!("{:?}", value as f32),
        other => other.to_string(),
    }
}

/// Puts a space between Chinese and code, and none within Chinese, whichever parts a sentence was
/// made from. The template's headings and all code stay as they are.
pub(super) fn tidy_chinese(body: &str) -> String {
    let (mut tidy, mut fence) = (String::new(), None);
    for line in body.split_inclusive('\n') {
        let ticks = line.len() - line.trim_start_matches('`').len();
        match fence {
            Some(open) => fence = fence.filter(|_| ticks < open),
            None if ticks >= 3 && !line[ticks..].contains('`') => fence = Some(ticks),
            None if !line.starts_with(['#', '💡']) => {
                tidy += &tidy_line(line);
                continue;
            }
            None => {}
        }
        tidy += line;
    }
    tidy
}

fn tidy_line(line: &str) -> String {
    let is_word = |letter: char| ('一'..='鿿').contains(&letter);
    let is_stop = |letter: char| "，。；：、（）".contains(letter);
    let is_code = |letter: char| letter == '`' || letter.is_ascii_alphanumeric();
    let (mut tidy, mut is_in_code, mut letters) = (String::new(), false, line.chars().peekable());
    while let Some(letter) = letters.next() {
        let last = tidy.chars().next_back().unwrap_or('\n');
        let next = letters.peek().copied().unwrap_or('\n');
        let is_spare = is_word(last) && is_word(next)
            || is_stop(last) && next != '|'
            || is_stop(next) && !"|-".contains(last);
        if !is_in_code && (is_word(last) && is_code(letter) || is_code(last) && is_word(letter)) {
            tidy.push(' ');
        }
        if is_in_code || letter != ' ' || !is_spare {
            tidy.push(letter);
        }
        is_in_code ^= letter == '`' && last != '`';
    }
    tidy
}

/// What follows the operator's name in the first comment of a reproducer.
pub(crate) fn symptom_of(hit: &Hit) -> &'static str {
    match hit.signature.kind {
        Kind::Sanitizer if is_stray(hit) => "accesses memory out of bounds",
        Kind::InvalidAccepted => "accepts an invalid call",
        Kind::ValidRejected => "rejects a valid call",
        Kind::WrongCode => "returns the wrong error code",
        Kind::HostCrash => "crashes the host process",
        Kind::DeviceFault => "causes a device fault",
        Kind::Hang => "hangs",
        Kind::OutOfBoundsWrite => "writes out of bounds",
        Kind::InputModified => "modifies an input",
        Kind::UnwrittenOutput => "leaves an output unwritten",
        Kind::Nondeterministic => "is nondeterministic",
        Kind::LayoutMismatch => "gives another result for a non-contiguous view",
        Kind::WrongValue => "computes a wrong result",
        Kind::StaleCache => "reuses a stale executor cache entry",
        Kind::Sanitizer => "is reported by mssanitizer",
    }
}

/// Whether it is an access that only the vector core model's trace shows.
pub(super) fn is_stray(hit: &Hit) -> bool {
    StraySite::of(&hit.signature).is_some()
}

/// Lower-case words by which other people's reports name the same symptom.
pub(crate) fn symptom_words(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::InvalidAccepted => {
            &["拦截", "校验", "accept", "validat", "not reject", "not checked"]
        }
        Kind::ValidRejected => &["拒绝", "误拦截", "误报", "reject", "refus"],
        Kind::WrongCode => &["错误码", "返回码", "error code", "return code"],
        Kind::HostCrash => &[
            "崩溃",
            "段错误",
            "crash",
            "segfault",
            "segmentation",
            "sigsegv",
            "core dump",
            "coredump",
        ],
        Kind::DeviceFault => &[
            "device 异常",
            "device fault",
            "507035",
            "507015",
            "507018",
            "aicore error",
            "aivec error",
        ],
        Kind::Hang => &["卡死", "卡住", "超时", "死循环", " hang", "timeout", "infinite loop"],
        Kind::OutOfBoundsWrite => {
            &["越界", "踩内存", "out of bounds", "out-of-bounds", "overrun", "overflow", "oob"]
        }
        Kind::InputModified => &["修改了输入", "输入被", "modifies", "input is modified"],
        Kind::UnwrittenOutput => &["未写", "未初始化", "unwritten", "not written", "uninitiali"],
        Kind::Nondeterministic => &["不确定", "非确定", "nondeterministic", "non-deterministic"],
        Kind::LayoutMismatch => &["非连续", "non-contiguous", "noncontiguous", "strided"],
        Kind::WrongValue => {
            &["结果错误", "精度", "wrong result", "wrong value", "incorrect result", "precision"]
        }
        Kind::StaleCache => &["缓存", "cache"],
        Kind::Sanitizer => &["sanitizer", "越界", "out of bounds", "out-of-bounds"],
    }
}

/// The title's prefix and the label.
pub(super) fn marks(template: Template) -> (&'static str, &'static str) {
    match template {
        Template::Bug => ("[Bug-Report|缺陷反馈]: ", "bug-report"),
        Template::Documentation => ("[Documentation|文档反馈]: ", "documentation"),
    }
}

/// The template of ops-math has no field for logs.
pub(super) fn headings(repository: Option<&str>, template: Template) -> &'static [&'static str] {
    match (repository == Some("ops-math"), template) {
        (true, Template::Bug) => &[
            "#### 一、问题描述 （必填）",
            "#### 二、环境信息 （可选）",
            "#### 三、重现步骤 （可选）",
            "#### 四、预期结果 （可选）",
            "",
            "💡 备注（选填）",
        ],
        (false, Template::Bug) => &[
            "### Describe the current behavior / 问题描述 (Mandatory / 必填)",
            "### Environment / 环境信息 (Mandatory / 必填)",
            "### Steps to reproduce the issue / 重现步骤 (Mandatory / 必填)",
            "### Describe the expected behavior / 预期结果 (Mandatory / 必填)",
            "### Related log / screenshot / 日志 / 截图 (Mandatory / 必填)",
            "### Special notes for this issue/备注 (Optional / 选填)",
        ],
        (true, Template::Documentation) => &[
            "#### 一、文档链接 （必填）",
            "#### 二、问题文档片段 （必填）",
            "💡 存在的问题（选填）",
        ],
        (false, Template::Documentation) => &[
            "### Document Link（文档链接）",
            "### Issues Section（问题文档片段）",
            "### Existing Issues（存在的问题）",
        ],
    }
}
