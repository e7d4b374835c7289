//! Bad values, no room, a failing driver, and `fork`.

use super::host_with;
use super::stand_in::{self, ILLEGAL_ADDRESS, OUT_OF_MEMORY, UNKNOWN};
use crate::devices::vector;
use crate::support::*;
use plugdock::eager::{Op, Tensor};
use plugdock::{Code, DType, Host, Result, TensorSpec};

fn gather(data: &Tensor<f32>, index: i64) -> Result<Tensor<f32>> {
    Op::new("Gather").run(&[data, &vector(data.device(), &[index])])?.typed()
}

/// It reaches every function that the plugin calls once the driver has started.
fn some_of_everything(host: &Host, file: &plugdock::File, bytes: &[u8]) -> Result<()> {
    let (first, second) = (host.device("cuda:0")?, host.device("cuda:1")?);
    let loaded = first.load(TensorSpec::new(DType::U8, &[bytes.len()]), file, 0)?;
    assert!(first.download(&loaded)? == bytes);
    let square = Tensor::new(&first, &[2, 2], &[1f32, 2.0, 3.0, 4.0])?;
    let rows = Tensor::concat(&[&square.matmul(&square)?, &square], 0)?;
    let row: Tensor<f32> =
        Op::new("Gather").run(&[&rows, &*Tensor::scalar(&first, 1i64)?])?.typed()?;
    assert_eq!(row.to(&second)?.neg()?.to_vec()?, [-15.0, -22.0]);
    first.wait()
}

with_tools! {
    fn a_bad_index_spoils_exactly_what_depends_on_it() {
        stand_in::run("", || {
            let host = host_with(&[]);
            let (gpu, words) = (host.device("cuda")?, ["Gather(f32[3], i64[1])", "index 3 is out of range for axis 0, whose size is 3"]);
            let data = vector(&gpu, &[10f32, 20.0, 30.0]);
            let (before, bad, after) = (gather(&data, 0)?, gather(&data, 3)?, gather(&data, -1)?);
            let (good, spoiled) = (before.add(&after)?, before.add(&bad)?.reshape(&[])?);
            assert_fails(spoiled.to(&host.device("cuda:1")?), Code::OutOfRange, &words);
            assert_eq!(good.item()?, 40.0);
            assert_fails(gpu.wait(), Code::OutOfRange, &words);
            gpu.wait()?;
            assert_fails(spoiled.item(), Code::OutOfRange, &words);
            assert_fails(bad.neg(), Code::OutOfRange, &words);
            assert_eq!(gather(&data, 1)?.add(&good)?.item()?, 60.0);

            // More of them than there are records.
            let results: Vec<_> = (0..600).map(|step| gather(&data, if step % 299 == 7 { -4 } else { 1 }).unwrap()).collect();
            assert_eq!((0..600).filter(|step| results[*step].item() != Ok(20.0)).collect::<Vec<_>>(), [7, 306]);
            Ok(())
        });
    }

    fn running_out_of_memory_is_recoverable() {
        stand_in::run("memory=10000000", || {
            let (host, other) = (host_with(&[("cuda.memory", "8MB")]), host_with(&[]));
            let (gpu, rival) = (host.device("cuda")?, other.device("cuda")?);
            let megabytes = |device, count: usize| Tensor::<u8>::zeros(device, &[count * 1_000_000]);
            // Spare blocks, and frees that are still queued, give way.
            drop([megabytes(&gpu, 3)?, megabytes(&gpu, 4)?]);
            let held = megabytes(&gpu, 7)?;
            assert_fails(megabytes(&gpu, 2), Code::ResourceExhausted, &["no room for 2000000 bytes, with 70000", "of 8000000 in use"]);
            assert_fails(megabytes(&rival, 4), Code::ResourceExhausted, &["CUDA_ERROR_OUT_OF_MEMORY", "no room for 4000000 bytes"]);
            drop(held);
            assert_eq!(megabytes(&gpu, 6)?.max(&[], false)?.item()?, 0);
            Ok(())
        });
    }

    fn a_sticky_error_says_what_happened_and_spares_the_other_gpu() {
        stand_in::run("", || {
            let host = host_with(&[]);
            let (gpu, words) = (host.device("cuda:0")?, ["CUDA_ERROR_ILLEGAL_ADDRESS", "its tensors are lost", "restarted"]);
            let tensor = vector(&gpu, &[1f32, 2.0]).neg()?;
            stand_in::set(&format!("fail=cuStreamSynchronize:1:{ILLEGAL_ADDRESS}"));
            assert_fails(gpu.wait(), Code::Internal, &words);
            assert_fails(tensor.to_vec(), Code::Internal, &words);
            assert_fails(tensor.matmul(&tensor), Code::Internal, &words);
            assert_fails(host_with(&[]).device("cuda:0"), Code::Internal, &words);
            assert_eq!(vector(&host.device("cuda:1")?, &[3]).neg()?.item()?, -3);
            Ok(())
        });
    }

    fn a_forked_child_is_told_why_it_has_no_gpu() {
        stand_in::run("", || {
            let host = host_with(&[]);
            in_forked_child(|| assert_eq!(vector(&host.device("cuda").unwrap(), &[1]).neg().unwrap().item(), Ok(-1)));
            let gpu = host.device("cuda")?;
            let tensor = vector(&gpu, &[5]);
            in_forked_child(|| {
                assert_fails(tensor.neg(), Code::FailedPrecondition, &["forked"]);
                assert_fails(tensor.item(), Code::FailedPrecondition, &["forked"]);
                assert_fails(host.device("cuda:1"), Code::FailedPrecondition, &["forked"]);
                assert_eq!(vector(&host.device("cpu").unwrap(), &[1]).neg().unwrap().item(), Ok(-1));
            });
            assert_eq!(tensor.neg()?.item()?, -5);
            Ok(())
        });
    }

    fn each_call_to_the_driver_can_fail_without_wrong_data_or_a_leak() {
        stand_in::run("", || {
            let (scratch, bytes) = (Scratch::new(), noise((4 << 20) + 1));
            let file = host().files().open(scratch.write("data", &bytes))?;
            some_of_everything(&host_with(&[]), &file, &bytes)?;
            let mut reported = 0;
            for call in 1.. {
                let (host, failures, live) = (host_with(&[]), stand_in::count("failures"), stand_in::count("live"));
                stand_in::set(&format!("fail=*:{call}:{}", [UNKNOWN, OUT_OF_MEMORY][call % 2]));
                let outcome = some_of_everything(&host, &file, &bytes);
                if let Err(error) = &outcome {
                    assert_mentions(error.message(), &["CUDA_ERROR_"]);
                    some_of_everything(&host, &file, &bytes).map_err(|error| error.context(format_args!("after call {call} failed")))?;
                    reported += 1;
                }
                // The stand-in objects to a leak when a context is released, unless that was the failure.
                drop(host);
                if stand_in::count("failures") == failures {
                    assert_eq!(stand_in::count("live"), live);
                    break;
                }
            }
            assert!(reported > 100, "only {reported} failures were reported");
            Ok(())
        });
    }
}
