use super::{run, tensor, values};
use crate::support::*;
use plugdock::{Code, DType, OpRequest, TensorSpec};
use std::sync::Arc;

#[test]
fn a_device_has_long_and_short_names() {
    let host = host();
    for name in ["cpu", "CPU:0", "/device:CPU:0", "/job:localhost/replica:0/task:0/device:CPU:0"] {
        assert_eq!(
            host.device(name).unwrap().name().to_string(),
            "/job:localhost/replica:0/task:0/device:CPU:0"
        );
    }
    assert_fails(host.device("cpu:1"), Code::NotFound, &["cpu:1"]);
    assert_fails(host.device("cpuu"), Code::NotFound, &["did you mean `cpu`"]);
    assert_fails(host.device("cpu:-1"), Code::InvalidArgument, &["not a device name"]);
}

#[test]
fn the_host_checks_an_op_before_the_plugin_sees_it() {
    let cpu = host().device("cpu").unwrap();
    let (two, three) =
        (tensor(&cpu, DType::F32, &[2], &[1.0; 2]), tensor(&cpu, DType::F32, &[3], &[1.0; 3]));
    let (one_input, two_inputs) =
        (|op| OpRequest::new(op, [DType::F32]), |op| OpRequest::new(op, [DType::F32; 2]));
    let invalid = |request, inputs: &[_], words: &[_]| {
        assert_fails(run(&cpu, request, inputs), Code::InvalidArgument, words)
    };
    invalid(
        two_inputs("Mul"),
        &[&two, &three],
        &["Mul(f32[2], f32[3]) on cpu:0", "do not broadcast"],
    );
    invalid(two_inputs("Mul"), &[&two], &["prepared for"]);
    invalid(one_input("Mul"), &[&two], &["number of inputs"]);
    invalid(one_input("ReduceSun"), &[&two], &["did you mean `ReduceSum`"]);
    invalid(one_input("ReduceSum").with("axes", [1]), &[&two], &["axis 1 is out of range"]);
    invalid(one_input("ReduceSum").with("keepdim", 1), &[&two], &["did you mean `keepdims`"]);
    invalid(one_input("Cast"), &[&two], &["`to`"]);
    invalid(OpRequest::new("IsNaN", [DType::I32]), &[], &["input 0 must be"]);
    assert_fails(cpu.prepare(&one_input("other.Op")), Code::Unimplemented, &["other.Op"]);
}

#[test]
fn an_impossible_tensor_is_an_error() {
    let cpu = host().device("cpu").unwrap();
    let allocate = |shape: &[usize]| {
        cpu.interface().allocate(&Default::default(), TensorSpec::new(DType::F32, shape))
    };
    assert_fails(allocate(&[1 << 40, 1 << 40]), Code::InvalidArgument, &["overflows"]);
    assert_fails(allocate(&[1 << 58]), Code::ResourceExhausted, &["do not fit"]);
    assert_fails(allocate(&[1; 65]), Code::InvalidArgument, &["64 dimensions"]);
    assert_fails(
        cpu.upload(TensorSpec::new(DType::F32, &[2]), &[0; 7]),
        Code::InvalidArgument,
        &["8 bytes"],
    );
}

#[test]
fn a_tensor_goes_to_another_device_only_by_a_copy() {
    let (host, fixture) = (host(), Fixture::new(&[]));
    load(&host, &fixture.path).unwrap();
    let (cpu, other, bytes) =
        (host.device("cpu").unwrap(), host.device("fixture").unwrap(), noise((4 << 20) + 4));
    let theirs = other.upload(TensorSpec::new(DType::F32, &[bytes.len() / 4]), &bytes).unwrap();
    assert_fails(
        run(&cpu, OpRequest::new("IsNaN", [DType::F32]), &[&theirs]),
        Code::InvalidArgument,
        &["copy it to this device"],
    );
    assert_fails(
        other.prepare(&OpRequest::new("IsNaN", [DType::F32])),
        Code::Unimplemented,
        &["fixture:0"],
    );
    assert!(cpu.download(&cpu.copy(&theirs).unwrap()).unwrap() == bytes);
}

#[test]
fn a_tensor_cannot_be_filled_once_it_may_share_its_memory() {
    let (cpu, spec) = (host().device("cpu").unwrap(), TensorSpec::new(DType::U8, &[1]));
    let used = cpu.upload(spec, &[1]).unwrap();
    assert_eq!(values(&cpu, &used), [1.0]);
    for mut tensor in [used, cpu.adopt(spec, Arc::new([1])).unwrap()] {
        let filled =
            cpu.interface().copy_from_host(&Default::default(), tensor.to_mut().unwrap(), 0, &[2]);
        assert_fails(filled, Code::FailedPrecondition, &["has not been used since"]);
    }
}

#[test]
fn memory_is_counted_and_adopted_memory_is_let_go() {
    let (cpu, memory) = (host().device("cpu").unwrap(), Arc::new(2.5f64.to_ne_bytes().to_vec()));
    let adopted = cpu.adopt(TensorSpec::new(DType::F64, &[1]), memory.clone()).unwrap();
    let owned = cpu.upload(TensorSpec::new(DType::U8, &[100]), &[0; 100]).unwrap();
    assert_eq!(
        (values(&cpu, &adopted), cpu.memory_stats().unwrap().in_use, Arc::strong_count(&memory)),
        (vec![2.5], 100, 2)
    );
    drop((adopted, owned));
    let stats = cpu.memory_stats().unwrap();
    assert_eq!((stats.in_use, stats.peak, Arc::strong_count(&memory)), (0, 100, 1));
}

#[test]
fn adopted_memory_that_changes_its_place_is_never_used_out_of_alignment() {
    /// After `self.1` times, it gives bytes that start at an odd address.
    struct Shifting([u64; 2], usize, std::sync::atomic::AtomicUsize);
    impl AsRef<[u8]> for Shifting {
        fn as_ref(&self) -> &[u8] {
            let start =
                usize::from(self.2.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= self.1);
            // SAFETY: nine of its sixteen bytes.
            unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast::<u8>().add(start), 8) }
        }
    }
    let cpu = host().device("cpu").unwrap();
    for steady in 0..4 {
        let memory = Arc::new(Shifting([0; 2], steady, 0.into()));
        assert_eq!(
            values(&cpu, &cpu.adopt(TensorSpec::new(DType::F64, &[1]), memory).unwrap()),
            [0.0]
        );
    }
}
