//! What an operator does wrong, in words.

use npufuzz_model::{Finding, Hit, Kind, StraySite};

use crate::Language;

/// An overrun up to this is a tail, whose size says something of its cause.
const LONGEST_TAIL: u64 = 64;

/// In full, and as briefly as it can be said.
pub(super) fn effect(finding: &Finding, language: Language) -> [String; 2] {
    let hit = finding.hit.as_ref();
    let same = |text: String| [text.clone(), text];
    let output = hit.and_then(|hit| Some(hit.case.slot_name(hit.mismatch.as_ref()?.slot)));
    let output = output.map(|name| format!("`{}`", argument(&name)));
    let with_code = |brief: String, full: &dyn Fn(i32) -> String| {
        [hit.and_then(|hit| hit.code).map_or_else(|| brief.clone(), full), brief]
    };
    match (finding.kind, output) {
        (Kind::OutOfBoundsWrite, _) => (hit.and_then(|hit| overrun(hit, language)))
            .unwrap_or_else(|| same(say!(language, "越界写内存", "writes out of bounds"))),
        (Kind::InputModified, Some(input)) => [
            say!(language, "修改了输入 {input}", "modifies its input {input}"),
            say!(language, "修改了 {input}", "modifies {input}"),
        ],
        (Kind::InputModified, None) => same(say!(language, "修改了输入", "modifies an input")),
        (Kind::HostCrash, _) => [
            say!(language, "导致进程崩溃", "crashes the process"),
            say!(language, "崩溃", "crashes"),
        ],
        (Kind::DeviceFault, _) => {
            with_code(say!(language, "触发设备异常", "faults"), &|code| {
                say!(language, "触发设备异常 {code}", "faults on the device with {code}")
            })
        }
        (Kind::Hang, _) => same(say!(language, "卡死", "hangs")),
        (Kind::InvalidAccepted, _) => [
            say!(language, "未拦截调用", "does not reject the call"),
            say!(language, "未拦截", "succeeds"),
        ],
        (Kind::ValidRejected, _) => {
            with_code(say!(language, "拒绝合法调用", "rejects a valid call"), &|code| {
                say!(language, "拒绝合法调用并返回 {code}", "rejects a valid call with {code}")
            })
        }
        (Kind::WrongCode, _) => {
            with_code(say!(language, "返回的错误码有误", "returns a wrong code"), &|code| {
                say!(language, "返回与文档不符的错误码 {code}", "returns the wrong code {code}")
            })
        }
        (Kind::UnwrittenOutput, Some(output)) => [
            say!(language, "未写满 {output}", "leaves part of {output} unwritten"),
            say!(language, "未写满 {output}", "skips part of {output}"),
        ],
        (Kind::UnwrittenOutput, None) => match finding.cause.as_str() {
            result @ ("executor" | "workspaceSize") => same(say!(
                language,
                "返回 0 却未设置 `{result}`",
                "returns 0 without setting `{result}`"
            )),
            _ => same(say!(language, "未写满输出", "leaves an output unwritten")),
        },
        (Kind::Nondeterministic, _) => [
            say!(language, "每次运行结果不同", "gives results that vary from run to run"),
            say!(language, "结果不稳定", "gives varying results"),
        ],
        (Kind::LayoutMismatch | Kind::WrongValue, output) => {
            let brief = say!(language, "结果错误", "gives wrong results");
            let full = output
                .map(|it| say!(language, "{it} 计算结果错误", "computes wrong values in {it}"));
            [full.unwrap_or_else(|| brief.clone()), brief]
        }
        (Kind::StaleCache, _) => {
            let name = argument(&finding.cause);
            let brief = say!(language, "误用缓存的执行器", "reuses a stale executor");
            match hit.is_some_and(|hit| hit.case.args.contains_key(name)) {
                true => [
                    say!(
                        language,
                        "在仅 `{name}` 不同时误用缓存的执行器",
                        "reuses a cached executor that was made for another `{name}`"
                    ),
                    brief,
                ],
                false => same(brief),
            }
        }
        (Kind::Sanitizer, _) => same(match hit.and_then(|hit| StraySite::of(&hit.signature)) {
            Some(site) if site.access == "read" => {
                say!(language, "越界读内存", "reads out of bounds")
            }
            Some(_) => say!(language, "越界写内存", "writes out of bounds"),
            None => say!(language, "被 mssanitizer 报告异常", "is reported by mssanitizer"),
        }),
    }
}

fn overrun(hit: &Hit, language: Language) -> Option<[String; 2]> {
    let (name, overrun) = hit.overruns.first()?;
    let name = format!("`{}`", argument(name));
    let past = u64::try_from(overrun.last)
        .ok()
        .and_then(|last| (last + 1).checked_sub(overrun.storage_bytes));
    let is_strided = hit.case.tensors().any(|(slot, tensor)| {
        hit.case.slot_name(slot) == hit.overruns[0].0 && !tensor.is_contiguous()
    });
    let full = match past {
        _ if is_strided && overrun.first.unsigned_abs() < overrun.storage_bytes => {
            say!(language, "写到 {name} 的视图之外", "writes outside the view of {name}")
        }
        Some(bytes @ 2..=LONGEST_TAIL) => {
            say!(
                language,
                "在 {name} 末尾越界写最多 {bytes} 字节",
                "writes up to {bytes} bytes past {name}"
            )
        }
        Some(1..) => say!(language, "在 {name} 末尾越界写", "writes past the end of {name}"),
        _ => say!(language, "写到 {name} 之外", "writes outside {name}"),
    };
    Some([full, say!(language, "越界写 {name}", "overruns {name}")])
}

/// A list's name, for one of its members.
fn argument(slot: &str) -> &str {
    slot.split_once('[').map_or(slot, |(list, _)| list)
}
