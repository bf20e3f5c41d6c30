use npufuzz_model::{Dtype, Observation, Overrun, Signature, Tensor};
use npufuzz_sandbox::{Sandbox, Target};

use crate::support::{LAUNCH, MINIMAL_HOME, case, minimal, signature, target};

const DENSE: &str = r#"{"dtype":"float32","shape":[10]}"#;
const INPUT: i64 = 0;
const OUTPUT: i64 = 1;
const NEXT_OUTPUT: i64 = 2;
const WORKSPACE: i64 = 3;

pub fn write_signature() -> Signature {
    signature(
        "aclnnWrite",
        "aclTensor* in, aclTensor* out, aclTensor* outNext, int64_t target, int64_t from, int64_t bytes",
    )
}

fn write(sandbox: &mut Sandbox, out: &str, [target, from, bytes]: [i64; 3]) -> Observation {
    let signature = write_signature();
    let args = format!(
        r#""in":{DENSE},"out":{out},"outNext":{DENSE},"target":{target},"from":{from},"bytes":{bytes}"#
    );
    sandbox.call(&signature, &case(&signature, &args), &LAUNCH).unwrap()
}

/// The first and last stray byte of each tensor, and of the workspace.
fn overruns(seen: &Observation) -> Vec<Option<(i64, i64)>> {
    let all = seen.tensors.iter().map(|tensor| &tensor.overrun).chain([&seen.workspace_overrun]);
    all.map(|overrun| overrun.as_ref().map(|Overrun { first, last, .. }| (*first, *last))).collect()
}

fn marks(seen: &Observation) -> Vec<(u64, u64)> {
    seen.tensors.iter().map(|tensor| (tensor.marked_elements, tensor.first_marked)).collect()
}

#[test]
fn a_stray_write_is_blamed_on_its_own_tensor_alone() {
    let mut sandbox = minimal();
    for (stray, expected) in [
        ([OUTPUT, 0, 40], None),
        ([OUTPUT, 0, 41], Some((40, 40))),
        ([OUTPUT, 0, 11_008], Some((40, 11_007))),
        ([OUTPUT, 0, 30_000], Some((40, 29_999))),
        ([OUTPUT, -4, 8], Some((-4, -1))),
        ([NEXT_OUTPUT, -2000, 2000], Some((-2000, -1))),
        ([INPUT, 40, 5000], Some((40, 5039))),
        ([WORKSPACE, 0, 1001], None),
        ([WORKSPACE, 0, 1002], Some((1001, 1001))),
        ([WORKSPACE, -1, 1], Some((-1, -1))),
    ] {
        let mut all = vec![None; 4];
        all[stray[0] as usize] = expected;
        assert_eq!(overruns(&write(&mut sandbox, DENSE, stray)), all, "{stray:?}");
    }
    assert_eq!(sandbox.test_guards().unwrap(), Ok(()));
}

#[test]
fn gaps_and_the_bytes_before_an_offset_are_guards() {
    let mut sandbox = minimal();
    let view = r#"{"dtype":"float32","shape":[2,2],"strides":[3,1],"offset":1}"#;
    let inside = write(&mut sandbox, view, [OUTPUT, 4, 8]);
    assert_eq!((overruns(&inside)[1], marks(&inside)[1]), (None, (2, 2)));
    assert_eq!(overruns(&write(&mut sandbox, view, [OUTPUT, 4, 20]))[1], Some((12, 15)));
    assert_eq!(overruns(&write(&mut sandbox, view, [OUTPUT, 0, 8]))[1], Some((0, 3)));
    let packed = write(&mut sandbox, r#"{"dtype":"int4","shape":[3]}"#, [OUTPUT, 0, 2]);
    assert_eq!((overruns(&packed)[1], marks(&packed)[1]), (None, (0, 0)));
}

#[test]
fn changed_inputs_and_unwritten_outputs_are_counted() {
    let mut sandbox = minimal();
    assert_eq!(marks(&write(&mut sandbox, DENSE, [INPUT, 12, 8])), [(2, 3), (10, 0), (10, 0)]);
    let partly = write(&mut sandbox, DENSE, [OUTPUT, 0, 28]);
    assert_eq!(marks(&partly), [(0, 0), (3, 7), (10, 0)]);
    assert_eq!(partly.tensors[1].contents.as_ref().unwrap()[..28], [1; 28]);
}

#[test]
fn separate_allocations_work_under_a_wrapper_whose_report_is_returned() {
    let script = r#""$@"; echo "report: exit $?""#;
    let wrapper = ["sh", "-c", script, "sh"].map(Into::into).to_vec();
    let target = Target { wrapper, separate_allocations: true, ..target(&MINIMAL_HOME) };
    let mut sandbox = Sandbox::start(&target, 0).unwrap();
    let seen = write(&mut sandbox, DENSE, [OUTPUT, 0, 28]);
    assert_eq!((marks(&seen), overruns(&seen)), (vec![(0, 0), (3, 7), (10, 0)], vec![None; 4]));
    assert_eq!(sandbox.finish(), "report: exit 0\n");
}

#[test]
fn an_output_in_its_input_s_memory_neither_modifies_it_nor_is_unwritten() {
    let shared = r#"{"dtype":"float32","shape":[12],"shares":"in"}"#;
    let separate = Target { separate_allocations: true, ..target(&MINIMAL_HOME) };
    for mut sandbox in [minimal(), Sandbox::start(&separate, 0).unwrap()] {
        let seen = write(&mut sandbox, shared, [INPUT, 4, 44]);
        assert_eq!((marks(&seen), overruns(&seen)), (vec![(0, 0), (0, 0), (10, 0)], vec![None; 4]));
        let first = Tensor::new(Dtype::Float32, vec![1]).contents();
        assert_eq!(seen.tensors[1].contents, Some([first, vec![1; 44]].concat()));
    }
    let seen = write(&mut minimal(), shared, [OUTPUT, 0, 50]);
    assert_eq!(overruns(&seen), [None, Some((48, 49)), None, None]);
}

#[test]
fn the_padding_of_tiles_may_be_written_or_not() {
    let mut sandbox = minimal();
    let tiled = r#"{"dtype":"float16","shape":[3,18],"format":"FRACTAL_NZ"}"#;
    // Two tiles of 512 bytes. The last element ends 68 bytes into the second.
    for (bytes, unwritten, overrun) in [
        (512, (6, 16), None),
        (580, (0, 0), None),
        (1024, (0, 0), None),
        (1025, (0, 0), Some((1024, 1024))),
    ] {
        let seen = write(&mut sandbox, tiled, [OUTPUT, 0, bytes]);
        assert_eq!((marks(&seen)[1], overruns(&seen)[1]), (unwritten, overrun), "{bytes}");
    }
}
