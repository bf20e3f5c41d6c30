use npufuzz_model::{Case, Fault, FaultText, Hit, HitSignature, Kind, StatusClass};

const WORDINGS: &str = include_str!("../faults/wordings.txt");
const PUBLIC: &str = include_str!("../faults/public.txt");
/// Stands in where a report shows no code.
const SOME_FAULT: i32 = 507_035;

struct Sample<'a> {
    title: &'a str,
    code: Option<i32>,
    expected: &'a str,
    text: &'a str,
}

fn samples(file: &str) -> impl Iterator<Item = Sample<'_>> {
    file.split("\n## ").skip(1).map(|sample| {
        let [title, head, text] = sample.splitn(3, '\n').collect::<Vec<_>>()[..] else {
            panic!("a sample lacks a part: {sample}");
        };
        let (code, expected) = head.split_once(" => ").unwrap();
        Sample { title, code: code.parse().ok(), expected, text }
    })
}

/// The class, the faulting core, its error code, and the kernel with its tiling key.
fn reading(code: i32, text: &str) -> String {
    let fault = FaultText::parse(text);
    let core = fault.faulting_core();
    let key = fault.tiling_key().map(|key| format!(" {key}")).unwrap_or_default();
    let parts = [
        Some(StatusClass::of(code, text).name().trim_start_matches("kernel-").to_owned()),
        core.and_then(|core| Some(format!("{} {}", core.kind?, core.id?))),
        core.and_then(|core| core.code.clone()),
        fault.kernel().map(|kernel| kernel + &key),
    ];
    parts.map(|part| part.unwrap_or_else(|| "-".to_owned())).join(" | ")
}

#[test]
fn every_wording_and_public_report_is_read_however_it_is_pasted() {
    for Sample { title, code, expected, text } in samples(WORDINGS).chain(samples(PUBLIC)) {
        for pasted in [text.to_owned(), text.replace('\n', "\r\n"), text.replace(' ', "\n  ")] {
            assert_eq!(reading(code.unwrap_or(SOME_FAULT), &pasted), expected, "{title}");
        }
    }
}

#[test]
fn a_public_report_gives_its_return_code() {
    assert!(samples(PUBLIC).count() >= 20);
    for sample in samples(PUBLIC) {
        assert_eq!(FaultText::parse(sample.text).status, sample.code, "{}", sample.title);
    }
    assert_eq!(FaultText::parse("task_id=507035, PID: 507015").status, None);
}

#[test]
fn a_fault_keeps_only_its_stable_fields() {
    let fault = Fault::parse(samples(WORDINGS).next().unwrap().text);
    assert_eq!(fault.class(), "aivec 0x800000");
    assert_eq!((fault.kernel.as_deref(), fault.tiling_key), (Some("Demo_V2"), Some(1001)));
    assert_eq!(Fault::parse("fault kernel_name=none, x"), Fault::default());
}

#[test]
fn a_shortened_text_reads_as_the_whole_does() {
    let record = |id, bits, words| {
        format!(
            "aivec error, core id is {id}, error code = 0, dump info: {}\n\
             The extend info: errcode:(0, {bits}, 0) errorStr: {words} fixp_error0 info: 0\n",
            "register: 0x1234, ".repeat(25)
        )
    };
    for faulty in 0..=48 {
        let records = (0..48).map(|id| match id == faulty {
            true => record(id, "0x8000", "A bus error."),
            false => record(id, "0", "timeout or trap error."),
        });
        let text = records.collect::<String>() + "fault kernel_name=Demo_1, hash=1\n";
        let short = FaultText::shorten(&text, 6000);
        assert!(short.len() <= 6000);
        assert_eq!(reading(507_035, &short), reading(507_035, &text));
        assert_eq!(reading(507_035, &text).starts_with("assertion"), faulty == 48);
    }
}

#[test]
fn a_stored_cause_that_names_a_bystander_still_gets_its_hits() {
    let hit = |cause: &str, title: &str| {
        let (operator, kind) = ("aclnnDemo".into(), Kind::DeviceFault);
        let signature = HitSignature { operator, kind, cause: cause.into() };
        let sample = samples(WORDINGS).find(|sample| sample.title.ends_with(title)).unwrap();
        Hit { message: sample.text.into(), ..Hit::new(signature, Case::default(), "", "") }
    };
    let seen = hit("aicore Demo", "vector cores only waited");
    assert!(hit("aivec Demo", "vector cores only waited").is_like(&seen));
    assert!(!hit("aivec Demo", "After 9.2, 910B").is_like(&seen));
}
