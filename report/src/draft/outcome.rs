//! What a call should do and what it does, in either language, from the facts of its hit.

use npufuzz_contract::{Consequence, Verdict};
use npufuzz_model::{Case, Ending, Hit, Kind, Overrun, Phase};

use super::rules::Page;
use super::wording::{self, count};
use super::{Language, arguments};
use crate::hit_text;
use crate::templates::code;

const MAX_OVERRUNS: usize = 3;

/// A clause, without a capital or a full stop. So are the others here.
pub(super) fn expected(hit: &Hit, page: Option<Page<'_>>, language: Language) -> String {
    let (kind, tensor) = (hit.signature.kind, tensor_name(hit));
    let rule = page.and_then(|page| page.broken(hit).into_iter().next());
    let is_ending = kind.ends_process() || kind.traits().concerns_a_rule;
    match (rule.map(|rule| rule.consequence).filter(|_| is_ending), hit_text::unwritten_result(hit))
    {
        (Some(Consequence::Rejected(Some(code))), _) => {
            return say!(
                language,
                "第一段接口拦截该调用并返回 {code}",
                "the first phase rejects the call with {code}"
            );
        }
        (Some(Consequence::Rejected(None)), _) => {
            return say!(
                language,
                "第一段接口拦截该调用并返回错误码",
                "the first phase rejects the call with an error code"
            );
        }
        (_, Some(result)) => {
            return say!(
                language,
                "第一段接口要么返回错误码，要么写入 `*{result}`",
                "the first phase either returns an error code or writes `*{result}`"
            );
        }
        _ => {}
    }
    match kind {
        Kind::InvalidAccepted | Kind::WrongCode => {
            say!(
                language,
                "第一段接口返回文档规定的错误码",
                "the first phase returns the documented error code"
            )
        }
        Kind::ValidRejected => say!(language, "两段接口均返回 0", "both phases return 0"),
        Kind::HostCrash | Kind::DeviceFault | Kind::Hang => {
            say!(
                language,
                "调用正常完成；若不支持这些参数，则由第一段接口拦截并返回错误码",
                "the call completes or, if these arguments are not supported, the first phase rejects it"
            )
        }
        Kind::OutOfBoundsWrite => {
            say!(
                language,
                "除输出的元素和 workspace 外不写任何内存",
                "nothing is written but the elements of the outputs and the workspace"
            )
        }
        Kind::Sanitizer => say!(
            language,
            "kernel 不访问不属于它的内存",
            "the kernel accesses no memory that is not its own"
        ),
        Kind::InputModified => say!(language, "{tensor} 保持不变", "{tensor} stays unchanged"),
        Kind::UnwrittenOutput => say!(
            language,
            "{tensor} 的每个元素都写入结果",
            "every element of {tensor} gets a result"
        ),
        Kind::Nondeterministic | Kind::LayoutMismatch | Kind::WrongValue | Kind::StaleCache => {
            let basis = basis(hit, page, language);
            say!(language, "结果与{basis}一致", "the result is the same as {basis}")
        }
    }
}

/// What the result was compared with.
fn basis(hit: &Hit, page: Option<Page<'_>>, language: Language) -> String {
    let function = page.and_then(|page| {
        let reference = page.contract.reference_for(&page.conformed(&hit.case)?, page.soc)?;
        Some(code(&reference.function))
    });
    match (hit.signature.kind, hit.signature.cause.as_str(), function) {
        (Kind::StaleCache, ..) => {
            say!(language, "关闭 executor 缓存时", "with the executor cache off")
        }
        (Kind::LayoutMismatch, ..) => {
            say!(language, "使用连续 Tensor 时", "with contiguous tensors")
        }
        (Kind::Nondeterministic, ..) if hit_text::depends_on_old_memory(hit) => {
            say!(
                language,
                "输出和 workspace 的初始内容不同时",
                "with other initial bytes in the outputs and the workspace"
            )
        }
        (Kind::Nondeterministic, ..) => {
            say!(language, "再次执行同一调用时", "in another run of the same call")
        }
        (_, "negative axis", _) => say!(
            language,
            "用非负数表示同一个轴时",
            "with the same axis given as a non-negative number"
        ),
        (_, "broadcast", _) => {
            say!(language, "先将输入展开再计算时", "with the operands expanded beforehand")
        }
        (_, "position", _) => {
            say!(language, "同样的数据在另一次调用中的输出", "for the same data in another call")
        }
        (_, "another SoC", _) => say!(language, "另一款芯片的输出", "on another chip"),
        (_, "reference", Some(function)) => {
            say!(language, " {function} 的输出", "that of {function}")
        }
        _ => say!(language, "参考实现", "that of a reference implementation"),
    }
}

pub(super) fn actual(hit: &Hit, language: Language) -> String {
    let (kind, phase) = (hit.signature.kind, hit_text::phase(hit));
    let ending = match (kind, hit.code) {
        (Kind::Sanitizer, _)
            if hit_text::access(hit).is_none() && hit.model_notes().next().is_none() =>
        {
            let report = code(&hit.signature.cause);
            return say!(language, "mssanitizer 报告 {report}", "mssanitizer reports {report}");
        }
        (Kind::HostCrash, _) => crash(hit_text::crash_cause(hit), phase, language),
        (_, Some(code)) => returns(phase.unwrap_or(Phase::First), code, language),
        (Kind::Hang, None) => does_not_return(phase.unwrap_or(Phase::Synchronize), language),
        _ if hit.stopped_at.is_some() || phase == Some(Phase::First) => {
            returns(Phase::First, 0, language)
        }
        _ => succeeds(language),
    };
    let unwritten = hit_text::unwritten_result(hit)
        .map(|it| say!(language, "未写入 `*{it}`", "`*{it}` is not written"));
    let outside = hit_text::writes_outside(hit).then(|| {
        say!(language, "输出之外的内存被改写", "memory outside the outputs is overwritten")
    });
    let overruns =
        hit.overruns.iter().take(MAX_OVERRUNS).map(|(name, it)| overrun(name, it, language));
    let effects = unwritten.into_iter().chain(outside).chain(overruns);
    let effects =
        Vec::from_iter(effects.chain(access(hit, language)).chain(elements(hit, language)));
    let effects = effects.join(language.pick("；", "; "));
    match effects.as_str() {
        _ if hit_text::harms_later_calls(hit) => {
            say!(
                language,
                "该调用本身成功，但同一进程中的下一次调用失败：{ending}",
                "the call succeeds, but the next one in the process fails: {ending}"
            )
        }
        "" => ending,
        _ => say!(language, "{ending}，但 {effects}", "{ending}, but {effects}"),
    }
}

/// `ending` is known once an agent has checked the reproducer.
pub(super) fn of_control(
    hit: &Hit,
    control: &Case,
    ending: Option<&Ending>,
    page: Option<Page<'_>>,
    language: Language,
) -> String {
    let judged =
        page.and_then(|page| Some(page.contract.judge(&page.conformed(control)?, page.soc)));
    let accepted = match (ending, judged) {
        (Some(Ending::Failed { phase, code }), _) => {
            let answer = returns(*phase, *code, language);
            return say!(language, "被拦截：{answer}", "rejected: {answer}");
        }
        (Some(Ending::Accepted), _) => returns(Phase::First, 0, language),
        (Some(Ending::Completed), _) => succeeds(language),
        (_, Some(judged)) if judged.verdict == Verdict::Invalid => {
            return say!(language, "被拦截并返回错误码", "rejected with an error code");
        }
        (_, Some(judged)) if judged.fits && hit.stopped_at.is_some() => {
            returns(Phase::First, 0, language)
        }
        (_, Some(judged)) if judged.fits => succeeds(language),
        _ => return say!(language, "不出现该问题", "the problem does not occur"),
    };
    match hit.signature.kind {
        Kind::InvalidAccepted | Kind::WrongCode => {
            say!(language, "参数合法，{accepted}", "a valid call: {accepted}")
        }
        Kind::StaleCache => say!(
            language,
            "没有前一次调用时结果正确",
            "the result is right without the earlier call"
        ),
        Kind::OutOfBoundsWrite | Kind::Sanitizer => {
            say!(language, "{accepted}，没有这种越界", "{accepted}, without this bad access")
        }
        Kind::InputModified => {
            say!(language, "{accepted}，输入保持不变", "{accepted}, and the input is unchanged")
        }
        kind if kind.traits().completes => {
            say!(language, "{accepted}，结果正常", "{accepted}, and the result looks right")
        }
        _ => accepted,
    }
}

/// The other calls that it takes to see the hit.
pub(super) fn context(hit: &Hit, language: Language) -> Option<String> {
    let Some(other) = hit.compared_with.first() else {
        let (number, calls) = (hit.history.len(), count(hit.history.len() as u64, "earlier call"));
        return (number > 0).then(|| {
            say!(
                language,
                "须在同一进程中先执行 {number} 次其他调用，见 `repro.cpp`。",
                "It takes {calls} in the same process, which `repro.cpp` makes."
            )
        });
    };
    let differences = Some(arguments::differences(other, Some(&hit.case), language))
        .filter(|it| !it.is_empty())?;
    Some(match hit.signature.kind {
        _ if hit_text::harms_later_calls(hit) => {
            say!(language, "下一次调用中，{differences}。", "In the next call, {differences}.")
        }
        Kind::StaleCache => say!(
            language,
            "须在同一进程中先执行一次调用，其中 {differences}。",
            "It takes an earlier call in the same process, in which {differences}."
        ),
        _ if hit.mismatch.is_some() => say!(
            language,
            "预期值来自一次等价的调用，其中 {differences}。",
            "The expected value comes from an equivalent call, in which {differences}."
        ),
        _ => return None,
    })
}

fn place(phase: Phase, language: Language) -> &'static str {
    match phase {
        Phase::Prepare => language.pick("创建参数的接口", "the creation of the arguments"),
        Phase::First => language.pick("第一段接口", "the first phase"),
        Phase::Launch => language.pick("第二段接口", "the second phase"),
        Phase::Synchronize => {
            language.pick("`aclrtSynchronizeStream` ", "`aclrtSynchronizeStream`")
        }
        Phase::Release => language
            .pick("销毁参数和 executor 的接口", "the release of the arguments and the executor"),
    }
}

fn succeeds(language: Language) -> String {
    say!(language, "两段接口均返回 0", "both phases return 0")
}

fn returns(phase: Phase, code: i32, language: Language) -> String {
    let place = place(phase, language);
    say!(language, "{place}返回 {code}", "{place} returns {code}")
}

fn does_not_return(phase: Phase, language: Language) -> String {
    let place = place(phase, language);
    say!(language, "{place}一直不返回", "{place} does not return")
}

fn crash(cause: Option<&str>, phase: Option<Phase>, language: Language) -> String {
    let Some((cause, phase)) = cause.map(code).zip(phase) else {
        return say!(language, "进程崩溃", "the process crashes");
    };
    let place = place(phase, language);
    say!(language, "进程在{place}中因 {cause} 终止", "the process dies of {cause} in {place}")
}

fn overrun(name: &str, overrun: &Overrun, language: Language) -> String {
    let (name, number) = (code(name), overrun.changed_bytes);
    let changed = format!("{} {}", count(number, "byte"), if number == 1 { "is" } else { "are" });
    let past = (overrun.last + 1).saturating_sub_unsigned(overrun.storage_bytes);
    let (distance, zh, en) = match (past, -overrun.first) {
        (1.., _) => (past, "末尾之后", "past the end of"),
        (_, before @ 1..) => (before, "起始地址之前", "before the start of"),
        _ => {
            return say!(
                language,
                "{name} 的存储中不属于该视图的 {number} 字节被改写",
                "{changed} overwritten in the storage of {name} that its view does not cover"
            );
        }
    };
    if distance as u64 == number {
        return say!(
            language,
            "{name} {zh}的 {number} 字节被改写",
            "{changed} overwritten {en} {name}"
        );
    }
    say!(
        language,
        "{name} 之外有 {number} 字节被改写，最远到其{zh} {distance} 字节",
        "{changed} overwritten, as far as byte {distance} {en} {name}"
    )
}

fn access(hit: &Hit, language: Language) -> Option<String> {
    let access = hit_text::access(hit)?;
    let (distance, size, name) = (access.distance, access.extent_bytes, code(access.name));
    let name = if access.is_inner {
        say!(language, "内部缓冲区 {name}", "its buffer {name}")
    } else {
        name
    };
    let verb = if access.is_write {
        language.pick("写", "writes")
    } else {
        language.pick("读", "reads")
    };
    let side = match access.is_before {
        true => language.pick("起始地址之前", "before the start of"),
        false => language.pick("末尾之后", "past the end of"),
    };
    let (bytes, length) = (count(distance, "byte"), count(size, "byte"));
    Some(say!(
        language,
        "kernel 越界{verb}到 {name}（共 {size} 字节）{side} {distance} 字节处",
        "the kernel {verb} up to {bytes} {side} {name}, which has {length}"
    ))
}

fn elements(hit: &Hit, language: Language) -> Option<String> {
    let (mismatch, tensor, number) =
        (hit.mismatch.as_ref()?, tensor_name(hit), hit_text::element_count(hit));
    let first = mismatch.element;
    let (zh, en) = match hit.signature.kind {
        Kind::InputModified => ("被改写", "changed"),
        Kind::UnwrittenOutput => ("未写入结果", "left without a result"),
        _ => {
            let [found, wanted] = [mismatch.actual, mismatch.expected].map(wording::number);
            let others = number.filter(|&number| number > 1).map(|number| {
                say!(language, "（共 {number} 个元素不一致）", " ({number} elements differ in all)")
            });
            let others = others.unwrap_or_default();
            return Some(say!(
                language,
                "{tensor} 中下标为 {first} 的元素是 {found}，而非 {wanted}{others}",
                "element {first} of {tensor} is {found} instead of {wanted}{others}"
            ));
        }
    };
    Some(match number {
        None => say!(language, "{tensor} {zh}", "{tensor} is {en}"),
        Some(1) => say!(
            language,
            "{tensor} 中下标为 {first} 的元素{zh}",
            "element {first} of {tensor} is {en}"
        ),
        Some(number) => say!(
            language,
            "{tensor} 有 {number} 个元素{zh}，首个下标为 {first}",
            "{number} elements of {tensor} are {en}, starting at element {first}"
        ),
    })
}

fn tensor_name(hit: &Hit) -> String {
    code(&hit.mismatch.as_ref().map_or("?".to_owned(), |it| hit.case.slot_name(it.slot)))
}
