use npufuzz_report::{Artefacts, read_sanitizer_log};

fn read(size: u64, address: u64, space: &str, kernel: &str) -> String {
    format!(
        "====== ERROR: illegal read of size {size}\n======    at {address:#x} on {space} in {kernel}\n\
         ======    in block aiv({}) on device 0\n======    code in pc current 0x1b0 (serialNo:{address})\n\
         ======    #0 /opt/tikcpp/impl/kernel_operator_data_copy_impl.h:58:9\n======    #1 /src/norm.h:120:5\n\n",
        address % 56
    )
}

/// The sizes and counts of the public report on BatchNorm3D.
fn compact_copies() -> String {
    let runs = [(34, 2148), (30, 324), (374, 12), (22, 6)].into_iter().zip(1..);
    let reads = runs.flat_map(|((size, count), case): ((u64, u64), u8)| {
        let kernel = format!("dyn_op_BatchNorm3D_L0_00{case}");
        (0..count).map(move |row| {
            read(size, 0x4000 + row % 39 * size.next_multiple_of(32), "UB", &kernel)
        })
    });
    reads.collect()
}

/// Operator, cause, count, and whether it is doubted.
fn fold_with(log: &str, artefacts: &Artefacts) -> Vec<String> {
    let causes = read_sanitizer_log(log.as_bytes(), artefacts).unwrap().into_iter();
    let mut lines: Vec<_> = causes
        .inspect(|cause| assert!(cause.hit.message.starts_with("====== ")))
        .map(|cause| {
            let (signature, doubt) =
                (cause.hit.signature, if cause.hit.doubt.is_some() { "?" } else { "" });
            format!("{}: {} x{}{doubt}", signature.operator, signature.cause, cause.count)
        })
        .collect();
    lines.sort();
    lines
}

fn fold(log: &str) -> Vec<String> {
    fold_with(log, &Artefacts::shipped())
}

#[test]
fn the_compact_copy_pattern_is_one_doubted_cause_and_other_reads_are_not_held_back() {
    let kernel = "dyn_op_BatchNorm3D_L0_001";
    let lone = read(34, 0x30000, "UB", kernel);
    let aligned = read(64, 0x100, "UB", kernel) + &read(64, 0x140, "UB", kernel);
    let global = read(34, 0x100, "GM", kernel) + &read(34, 0x140, "GM", kernel);
    assert_eq!(
        fold(&[lone, compact_copies(), aligned, global].concat()),
        [
            "BatchNorm3D: illegal read (compact copy) x2490?",
            "BatchNorm3D: illegal read on GM at norm.h:120 x2",
            "BatchNorm3D: illegal read on UB at norm.h:120 x3",
        ]
    );
}

#[test]
fn every_kind_of_report_is_read() {
    let log = "\
====== ERROR: illegal write of size 8 byte(s)
======    Access to 0x1200 on GM is 4 byte(s) after the nearest allocation at 0x1000 of size 508 byte(s)
======    in Add_0123456789abcdef0123456789abcdef_high_performance_1 on device 0
====== ERROR: misaligned access of size 13
======    at 0x6 on UB in add_custom_kernel_10
====== WARNING: out of bounds of size 256
======    at 0x12c0 on GM when writing data in Add_1
====== INFO: vadd is using non-default mask.
======    #0 other.cpp:1:1
====== ERROR: uninitialized read of size 32
======    at 0x40 on L0A in void mm<half>(int)
====== ERROR: Potential RAW hazard detected at UB in Add_2 on device 0:
======    PIPE_V Write at RAW()+0x0 in block 0 (aiv) on device 0 at pc current 0xa98
======    #0 add.cpp:7:3
====== WARNING: Unpaired set_flag instructions detected
======    from PIPE_S to PIPE_V in Add_3
====== ERROR: Sync error detected. kernel locked up at
======    WAIT_FLAG in Add_3
====== SUMMARY: 1 pipe(s) locked up.
[mssanitizer] Sanitizer finished on kernel Mul_7. No error detected.
====== ERROR: illegal free()
======    at 0x84 on GM
======    code in main.cpp:84 (serialNo:63)
====== WARNING: Unused memory of 1100 byte(s)
======    at 0x1240 on GM
====== ERROR: LeakCheck: detected memory leaks

======    Direct leak of 100 byte(s)
======      at 0x1240 on GM
======      allocated in main.cpp:14 (serialNo:37)
====== SUMMARY: 100 byte(s) leaked in 1 allocation(s)
====== ERROR: internal errors (serialNo:9)
";
    let expected = [
        "Add: Potential RAW hazard detected on UB at add.cpp:7 x1",
        "Add: Sync error detected. kernel locked up at x1",
        "Add: Unpaired set_flag instructions detected x1",
        "Add: illegal write on GM x1",
        "Add: out of bounds on GM x1",
        "Mul: LeakCheck: detected memory leaks on GM x1",
        "Mul: Unused memory on GM x1",
        "Mul: illegal free() on GM x1",
        "Mul: internal errors (internal error) x1?",
        "add_custom_kernel: misaligned access on UB x1",
        "mm: uninitialized read on L0A x1",
    ];
    assert_eq!(fold(log), expected);
    let saved: String =
        log.lines().map(|line| format!("12:00:01 \x1b[31m{line}\x1b[0m\r\nprogress\r\n")).collect();
    assert_eq!(fold(&format!("\u{feff}{}\n{saved}", "x".repeat(100_000))), expected);
    assert_eq!(fold(&log.replace('\n', "\r").replace(' ', "\u{a0}")), expected);
}

#[test]
fn a_user_adds_rules() {
    let mut artefacts = Artefacts::shipped();
    artefacts.extend_from("[[artefact]]\nname = 'ours'\nreason = 'known'\nkind = 'Illegal Read'\noperator = 'Add'").unwrap();
    let log = read(64, 0, "GM", "Add_1") + &read(64, 0, "GM", "Mul_1");
    assert_eq!(
        fold_with(&log, &artefacts),
        ["Add: illegal read (ours) x1?", "Mul: illegal read on GM at norm.h:120 x1"]
    );
}

#[test]
fn causes_without_end_share_one_entry() {
    let log: String = (0..2000).map(|kernel| read(64, 0, "GM", &format!("Op{kernel}"))).collect();
    let causes = fold(&log);
    assert_eq!(
        (causes.len(), causes[500].as_str()),
        (501, "unknown: causes past the first 500 of a log x1500")
    );
}

#[test]
fn a_report_is_the_same_wherever_pasting_wrapped_it() {
    let race = "====== ERROR: Potential RAW hazard detected at UB in Demo_1 on device 0:\n";
    for report in [read(224, 0x1000, "GM", "Demo_0123456789abcdef_1"), race.to_owned()] {
        let fold = |log: &str| fold_with(log, &Artefacts::shipped());
        let clean = fold(&report);
        assert!(clean[0].starts_with("Demo"));
        assert_eq!(fold(&report.replace('\n', "\r")), clean);
        assert_eq!(fold(&report.replace('\n', " ")), clean);
        for (at, _) in report.match_indices(' ') {
            let wrapped = format!("{}\n{}", &report[..at], &report[at + 1..]);
            assert_eq!(fold(&wrapped), clean, "{wrapped}");
        }
    }
}

#[test]
fn a_leak_goes_to_its_kernel_and_not_to_its_file() {
    let leak = |between| {
        let log = format!(
            "[mssanitizer] Sanitizer finished on kernel Demo_1. No error detected.\n\
             ====== ERROR: LeakCheck: detected memory leaks\n======    Direct leak of 100 byte(s)\n\
             ======      at 0x1000 on GM{between}allocated in main.cpp:14 (serialNo:37)\n"
        );
        fold_with(&log, &Artefacts::shipped())
    };
    assert_eq!(leak(" "), leak("\n======      "));
    assert!(leak(" ")[0].starts_with("Demo"));
}
