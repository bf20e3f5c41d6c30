//! The machine of the vector core model, driven by the scenarios in `vector_core/`.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/vector_core");
const UNMAPPED: &str = "errcode:(0x800000, 0, 0)";
const OVERFLOW: &str = "errcode:(0x4000000000000000, 0, 0)";

static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vector-core");
    npufuzz_sim::install(&home).unwrap();
    for (files, flags) in [
        ("main copies cores faults", "-o scenarios -pthread -ldl"),
        ("late", "-o liblate.so -O1 -shared -fPIC"),
    ] {
        let mut compile = Command::new("c++");
        compile.current_dir(&home).args(["-std=c++17", "-g1", "-fno-omit-frame-pointer"]);
        compile.args(files.split(' ').map(|file| format!("{SOURCES}/{file}.cpp")));
        compile.args(["-Iinclude", "-Llib64", "-lvector_core", "-lascendcl"]);
        assert!(compile.args(flags.split(' ')).status().unwrap().success());
    }
    home
});

/// What a scenario prints, and the signal that ends it.
fn observe_with(scenario: &str, environment: &[(&str, &str)]) -> String {
    let mut program = Command::new(HOME.join("scenarios"));
    program.args(scenario.split(' ')).current_dir(&*HOME).env_clear();
    program.env("LD_LIBRARY_PATH", HOME.join("lib64")).envs(environment.iter().copied());
    let output = program.output().unwrap();
    let signal = output.status.signal().map(|number| format!("signal {number}"));
    (String::from_utf8(output.stdout).unwrap() + &signal.unwrap_or_default()).trim().to_owned()
}

fn observe(scenario: &str) -> String {
    observe_with(scenario, &[])
}

fn observe_json(scenario: &str) -> Vec<Value> {
    observe(scenario).lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

/// The line of a scenario that ends in this comment.
fn frame(file: &str, comment: &str) -> Value {
    let file = format!("{SOURCES}/{file}");
    let source = fs::read_to_string(&file).unwrap();
    let index = source.lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap();
    json!({"file": file, "line": index + 1})
}

/// Checks that a fault has this code and these words, spoils the device, and can happen again.
#[track_caller]
fn check_fault(how: &str, limit_us: u32, code: u32, words: &str) -> String {
    let text = observe(&format!("fault {how} {limit_us}"));
    assert!(text.starts_with(&format!("{code} ").repeat(4)), "{how}: {text}");
    assert!(text.contains(words), "{how}: {text}");
    assert!(text.contains("kernel_name=Demo_") && text.contains("_10000000007,"), "{text}");
    text
}

#[track_caller]
fn check_line(how: &str, text: &str) {
    let place =
        format!("Block 1 stopped at {SOURCES}/faults.cpp:{},", frame("faults.cpp", how)["line"]);
    assert!(text.contains(&place), "{place} is not in {text}");
}

#[test]
fn transfers_move_bursts_skip_gaps_and_pad() {
    assert_eq!(observe("random_transfers"), "0");
}

#[test]
fn atomic_stores_combine_until_the_launch_ends() {
    let expected = "11.5 8 -2 | 100011 100000 -2 | 1011 1000 -2 | 111 100 -2 | \
                    4a00 4800 c000 | 4140 4100 c000 |";
    assert_eq!(observe("atomics"), expected);
}

#[test]
fn a_kernel_runs_at_synchronise_and_can_copy_its_arguments_and_constants() {
    assert_eq!(observe("arguments_and_constants"), "0 0 0 0 5 7 8");
}

#[test]
fn plain_kernels_copy_cast_and_fill_any_layout() {
    assert_eq!(observe("random_views"), "0 0 0 0 0");
    assert_eq!(observe_with("random_views", &[crate::ON_950]), "0 0 0 0 0");
}

#[test]
fn plain_kernels_reach_any_byte() {
    assert_eq!(observe("view_at_an_odd_address"), "0 1");
}

#[test]
fn plain_kernels_refuse_what_they_cannot_do() {
    let text = observe("refused_views");
    assert!(text.starts_with("107000 107000 561000 0 507035"), "{text}");
    assert!(text.contains("Cannot find binary for op Cast") && text.contains(UNMAPPED), "{text}");
}

#[test]
fn cores_wait_for_each_other() {
    let rotated: Vec<_> = (0..40).map(|core| ((core + 3) % 40).to_string()).collect();
    assert_eq!(observe("barriers"), format!("0 {}", rotated.join(" ")));
    assert_eq!(observe("pair_flags"), "0 10 11 11 10");
    assert_eq!(observe("polling"), "0 8");
}

#[test]
fn blocks_beyond_the_cores_run_in_waves_that_cannot_meet() {
    assert_eq!(observe("waves"), "0 499500 107000 107000 507034");
}

#[test]
fn a_barrier_needs_batch_mode_while_another_stream_holds_cores() {
    assert_eq!(observe("busy_cores"), "0 0 0 0");
    let with_busy = |cores| observe_with("busy_cores", &[("NPUFUZZ_SIM_BUSY_CORES", cores)]);
    let text = with_busy("8");
    assert!(text.starts_with("0 0 0 507034"), "{text}");
    assert!(text.contains("[MODEL] Only 32 of 33 blocks have a core"), "{text}");
    let refusal = crate::observe("version", &[("NPUFUZZ_SIM_BUSY_CORES", "40")]);
    assert!(refusal.contains("NPUFUZZ_SIM_BUSY_CORES must be below 40"), "{refusal}");
}

#[test]
fn the_order_of_cores_varies_outside_deterministic_mode() {
    assert_eq!(observe("last_writers"), "4 1");
}

#[test]
fn a_buffer_holds_fresh_garbage_at_each_launch() {
    assert_eq!(observe("garbage"), "1 1 1 1");
}

#[test]
fn kernels_see_their_own_device_s_memory_as_it_is_now() {
    assert_eq!(observe_with("two_devices", &[("NPUFUZZ_SIM_DEVICES", "2")]), "0 0");
    assert_eq!(observe("reallocation"), "0");
    assert_eq!(observe("freed_memory"), "0 507035");
}

#[test]
fn a_fault_has_the_runtime_s_words_and_names_its_line() {
    for (how, words) in [
        ("unmapped-copy", UNMAPPED),
        ("null-copy", UNMAPPED),
        ("unmapped-scalar", UNMAPPED),
        ("buffer-copy", OVERFLOW),
        ("buffer-scalar", OVERFLOW),
        ("buffer-wrap", OVERFLOW),
        ("misaligned", "errcode:(0, 0x10000, 0)"),
        ("atomic", "errcode:(0, 0x400, 0)"),
    ] {
        check_line(how, &check_fault(how, 0, 507_035, words));
    }
    assert!(check_fault("recursion", 0, 507_035, "errcode:(0x4, 0, 0)").contains("out of stack"));
    let text = check_fault("illegal", 0, 507_035, "errcode:(0x10, 0, 0)");
    assert_eq!(["core id is", "trap error"].map(|words| text.matches(words).count()), [6, 4]);
    check_fault("smashed", 0, 507_035, "overwrote its stack");
}

#[test]
fn an_assertion_s_words_go_to_standard_output_and_not_to_the_error_text() {
    let text = observe("fault assertion 0");
    let (printed, error_text) = text.split_once("EZ9999").unwrap();
    assert!(printed.starts_with("[ASSERT] Assertion `rows > 0' failed.\n507035"), "{text}");
    assert!(error_text.contains("trap error") && !error_text.contains("ASSERT"), "{text}");
    check_line("assertion", error_text);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_model_stops_at_a_division_by_zero() {
    check_line("division", &check_fault("division", 0, 507_035, "integer division by zero"));
}

#[test]
fn a_deadlock_is_a_hang_without_a_wait_for_the_time_out() {
    check_line("deadlock", &check_fault("deadlock", 0, 507_034, "waits for a flag"));
}

#[test]
fn an_endless_kernel_ends_at_its_time_out() {
    check_fault("loop", 20_000, 507_034, "still running");
    check_fault("polling", 20_000, 507_034, "still running");
    check_fault("allocating", 20_000, 507_034, "still running");
    assert_eq!(observe("endless_kernel_and_short_wait"), "507046");
}

#[test]
fn a_missing_instruction_drops_the_queue_and_leaves_the_device_healthy() {
    let text = observe("no_kernel");
    assert!(text.starts_with("0 561000 0 10 "), "{text}");
    assert!(text.contains("Cannot find binary for op Demo") && text.contains("vfancy"), "{text}");
    let text = observe_with("no_kernel", &[crate::ON_950]);
    assert!(text.starts_with("561000 561000 561000 0 "), "{text}");
}

#[test]
fn the_host_s_own_crashes_reach_its_handler() {
    for cause in ["pointer", "sent"] {
        assert_eq!(observe(&format!("host_crash handled {cause}")), "0 handler");
        assert_eq!(observe(&format!("host_crash unhandled {cause}")), "0 signal 11");
    }
}

#[test]
fn stray_accesses_are_folded_by_line_and_then_performed() {
    let [before, trace, after, facts] = &observe_json("strays")[..] else { panic!("four lines") };
    assert_eq!([before, after, &facts[1]], [&Value::Null, &Value::Null, &json!(9)]);
    let key = 10_000_000_007_u64;
    assert_eq!(trace["launches"], json!([{"kernel": "Demo", "tiling_key": key, "cores": 4}]));
    let (x, y) = (("x", 512, 40), ("y \"2\"", 1088, 64));
    let expected = [
        ("strided", "read", x, 2, 16, 0, 576, 1),
        ("scalar", "read", x, 2, 2, 0, 262, 1),
        ("under-read", "read", y, 2, 16, 8, 0, 1),
        ("overrun", "write", y, 2, 96, 0, 32, 1),
        ("over-read", "read", x, 3, 44, 0, 4, 4),
    ]
    .map(|(line, access, (extent, start, extent_bytes), core, bytes, before, past, count)| {
        json!({
            "kernel": "Demo", "tiling_key": key, "core": core, "access": access, "space": "GM",
            "bytes": bytes, "extent": extent, "extent_address": facts[0].as_u64().unwrap() + start,
            "extent_bytes": extent_bytes, "before": before, "past": past, "count": count,
            "frames": [frame("faults.cpp", line)],
        })
    });
    assert_eq!(trace["accesses"], json!(expected));
}

#[test]
fn accesses_within_the_padding_displace_no_other() {
    let accesses = observe_json("strays_among_harmless_ones")[0]["accesses"].take();
    let brief = |access: &Value| json!(["access", "before", "past"].map(|key| &access[key]));
    let found: Value = accesses.as_array().unwrap()[..3].iter().map(brief).collect();
    assert_eq!(found, json!([["read", 0, 100], ["read", 8, 0], ["write", 0, 24]]));
}

#[test]
fn without_extents_the_bounds_are_the_allocation_s_and_the_buffer_s() {
    let accesses = observe_json("strays_without_extents")[0]["accesses"].take();
    let brief =
        |access: &Value| json!(["space", "extent", "extent_bytes", "past"].map(|key| &access[key]));
    let found: Value = accesses.as_array().unwrap().iter().map(brief).collect();
    assert_eq!(found, json!([["UB", "buffer", 196_608, 32], ["GM", "allocation", 64, 6]]));
}

#[test]
fn a_library_that_is_loaded_later_has_lines_and_inline_frames() {
    let lines = [("late.cpp", "inner"), ("late.cpp", "outer"), ("faults.cpp", "late call")];
    let expected = json!(lines.map(|(file, comment)| frame(file, comment)));
    assert_eq!(observe_json("library_loaded_later")[0]["accesses"][0]["frames"], expected);
}
