//! From a file onto a device.

use super::{counter, host_with};
use crate::support::*;
use plugdock::eager::{AnyTensor, Tensor};
use plugdock::sdk::{self, Call, Context, Metadata, Path, Plugin, TensorMut};
use plugdock::{Code, DType, Host, Observer, Result, TensorSpec};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

const MIB: usize = 1 << 20;

#[test]
fn any_range_of_a_file_arrives_whole() -> Result<()> {
    let (scratch, host, bytes) = (Scratch::new(), host_with(&[]), noise(13 * MIB));
    let file = host.files().open(scratch.write("data", &bytes))?;
    for device in ["cpu", "matmul", "logging"].map(|name| host.device(name).unwrap()) {
        for (offset, len) in [(0, 0), (7, 1), (1, 4 * MIB), (3, 4 * MIB + 1), (MIB, 12 * MIB)] {
            assert!(
                Tensor::<u8>::load(&device, &[len], &file, offset as u64)?.to_vec()?
                    == bytes[offset..][..len]
            );
        }
    }
    assert_eq!(counter(&host.device("logging")?, "bytes_uploaded"), 20 * MIB as u64 + 2);
    let cpu = host.device("cpu")?;
    for (offset, len) in [(13 * MIB as u64 - 3, 1), (u64::MAX >> 1, 1), (1, 13 * MIB / 4)] {
        assert_fails(
            Tensor::<f32>::load(&cpu, &[len], &file, offset),
            Code::OutOfRange,
            &["data", "the file has only"],
        );
    }
    assert_eq!(cpu.memory_stats()?.in_use, 0);
    Ok(())
}

#[test]
fn a_load_reports_progress_and_can_be_cancelled() -> Result<()> {
    struct Watcher(AtomicU64);
    impl Observer for Watcher {
        fn is_cancelled(&self) -> bool {
            self.0.load(SeqCst) > 0
        }
        fn progress(&self, bytes: u64) {
            self.0.fetch_add(bytes, SeqCst);
        }
    }
    let (host, watcher) = (host(), Arc::new(Watcher(0.into())));
    let file = host.files().with_observer(watcher.clone()).open("/dev/zero")?;
    assert_fails(
        Tensor::<u8>::load(&host.device("cpu")?, &[64 * MIB], &file, 0),
        Code::Cancelled,
        &[],
    );
    assert_eq!(watcher.0.load(SeqCst), 4 * MIB as u64);
    Ok(())
}

/// Reading the second chunk and copying the first wait for each other.
static MEETING: Barrier = Barrier::new(2);

struct Meeting(Context);

impl sdk::Filesystem for Meeting {
    fn stat(&self, _: &Call, _: Path) -> Result<Metadata> {
        Ok(Metadata::file(u64::MAX))
    }

    fn open(&self, _: &Call, _: Path) -> Result<Box<dyn sdk::Reader>> {
        Ok(Box::new(Self(self.0.clone())))
    }
}

impl sdk::Reader for Meeting {
    fn read_at(&self, _: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        (offset == 4 * MIB as u64).then(|| MEETING.wait());
        Ok(buffer.len())
    }
}

impl sdk::Device for Meeting {
    fn allocate(&self, _: &Call, spec: TensorSpec) -> Result<sdk::Tensor> {
        self.0.new_tensor(spec, ())
    }

    fn copy_from_host(&self, _: &Call, _: TensorMut, offset: usize, _: &[u8]) -> Result<()> {
        (offset == 0).then(|| MEETING.wait());
        if offset < 16 * MIB { Ok(()) } else { Err(Code::Unavailable.because("the link is down")) }
    }

    fn copy_to_host(&self, _: &Call, _: &sdk::Tensor, _: usize, _: &mut [u8]) -> Result<()> {
        Ok(())
    }
}

#[test]
fn reading_overlaps_copying_and_stops_when_that_fails() {
    static PLUGIN: Plugin = Plugin::new("meeting", "1")
        .filesystem(&["meeting"], |_, context| Ok(Box::new(Meeting(context))))
        .device(&["meets"], |_, context| Ok(Box::new(Meeting(context))));
    // In a child, which has a time limit.
    in_forked_child(|| {
        let host = Host::new();
        host.register(&PLUGIN).unwrap();
        let (device, file) =
            (host.device("meets").unwrap(), host.files().open("meeting://").unwrap());
        assert_fails(
            Tensor::<u8>::load(&device, &[1 << 50], &file, 0),
            Code::Unavailable,
            &["the link is down"],
        );
    });
}

#[test]
fn the_cpu_computes_on_a_mapped_file_without_a_copy() -> Result<()> {
    let (scratch, host) = (Scratch::new(), host());
    let (cpu, bytes) = (host.device("cpu")?, [1f32, 2.0, 3.0, 4.0].map(f32::to_ne_bytes).concat());
    let region = Arc::new(host.files().map(scratch.write("data", bytes))?);
    // SAFETY: nothing changes the file.
    let share = |range| unsafe { region.share(range) };
    let tensor =
        AnyTensor::from_handle(cpu.adopt(TensorSpec::new(DType::F32, &[3]), share(4..16)?)?)?
            .typed::<f32>()?
            .reshape(&[3, 1])?;
    assert_eq!(
        (cpu.memory_stats()?.peak, Arc::strong_count(&region), tensor.sum(&[], false)?.item()?),
        (0, 2, 9.0)
    );
    assert_fails(share(4..17).map(drop), Code::OutOfRange, &["16"]);
    drop(tensor);
    assert_eq!(Arc::strong_count(&region), 1);
    Ok(())
}
