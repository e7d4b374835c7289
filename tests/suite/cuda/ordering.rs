//! Work is queued, and the host waits only when it must.

use super::{host_with, stand_in};
use crate::devices::{counter, vector};
use crate::support::*;
use plugdock::eager::{Op, Tensor};
use plugdock::{DType, TensorSpec};

with_tools! {
    fn ops_and_small_uploads_wait_for_nothing() {
        stand_in::run("", || {
            let gpu = host_with(&[]).device("cuda")?;
            let (swap, order) = (Tensor::new(&gpu, &[2, 2], &[0f32, 1.0, 1.0, 0.0])?, vector(&gpu, &[1i64, 0]));
            let (mut state, waits) = (Tensor::new(&gpu, &[2, 2], &[1f32, 2.0, 3.0, 4.0])?, stand_in::waits());
            for _ in 0..201 {
                let rows: Tensor<f32> = Op::new("Gather").run(&[&state, &order])?.typed()?;
                state = rows.matmul(&swap)?.add(&Tensor::scalar(&gpu, 1f32)?)?;
            }
            assert_eq!((stand_in::waits(), counter(&gpu, "cublas_products")), (waits, 201));
            assert!(stand_in::count("cuMemAllocFromPoolAsync") < 10, "small blocks are not used again");
            assert_eq!(state.to_vec()?, [205.0, 204.0, 203.0, 202.0]);
            Ok(())
        });
    }

    fn tensors_go_from_gpu_to_gpu_without_the_host() {
        stand_in::run("", || {
            let host = host_with(&[("cuda.spare", "0")]);
            let gpus = [host.device("cuda:0")?, host.device("cuda:1")?];
            let (mut tensor, waits) = (vector(&gpus[0], &[1, 2, 3]), stand_in::waits());
            for hop in 1..=5 {
                tensor = tensor.neg()?.to(&gpus[hop % 2])?;
            }
            assert_eq!((stand_in::waits(), stand_in::count("cuMemcpyPeerAsync")), (waits, 5));
            // The first GPU runs ahead, as far as it can.
            gpus[0].wait()?;
            assert_eq!(tensor.to_vec()?, [-1, -2, -3]);
            Ok(())
        });
    }

    fn a_file_streams_through_two_pinned_blocks_that_are_kept() {
        stand_in::run("", || {
            let (scratch, host, bytes) = (Scratch::new(), host_with(&[]), noise((19 << 20) + 5));
            let (gpu, file) = (host.device("cuda")?, host.files().open(scratch.write("data", &bytes))?);
            let pinned = stand_in::count("cuMemHostAlloc");
            for range in [3..bytes.len(), 0..(4 << 20) + 1, 7..1000] {
                let tensor = gpu.load(TensorSpec::new(DType::U8, &[range.len()]), &file, range.start as u64)?;
                assert!(gpu.download(&tensor)? == bytes[range]);
            }
            assert_eq!(stand_in::count("cuMemHostAlloc"), pinned + 2);
            Ok(())
        });
    }

    fn the_embedders_context_stays_current() {
        stand_in::run("", || {
            let gpu = host_with(&[]).device("cuda:0")?;
            assert!(stand_in::current_context().is_null());
            let theirs = stand_in::push_context(1);
            assert_eq!(vector(&gpu, &[2f32, 3.0]).matmul(&vector(&gpu, &[4f32, 5.0]))?.item()?, 23.0);
            drop(gpu);
            assert_eq!((stand_in::current_context(), stand_in::count("live")), (theirs, 1));
            Ok(())
        });
    }

    fn a_tensor_that_was_never_filled_shows_nothing_of_an_old_one() {
        stand_in::run("", || {
            let gpu = host_with(&[]).device("cuda")?;
            drop(vector(&gpu, &[7u8; 100]));
            let fresh = gpu.interface().allocate(&plugdock::sdk::Call::new(), TensorSpec::new(DType::U8, &[100]))?;
            assert_eq!(gpu.download(&fresh)?, [0; 100]);
            Ok(())
        });
    }

    fn products_with_broadcast_batches_use_cublas() {
        stand_in::run("", || {
            let host = host_with(&[]);
            let product = |name: &str| {
                let device = host.device(name)?;
                let counting = |shape: &[usize]| {
                    Tensor::new(&device, shape, &(0..shape.iter().product::<usize>()).map(|value| value as f64).collect::<Vec<_>>())
                };
                counting(&[2, 1, 3, 4])?.matmul(&counting(&[5, 4, 2])?)?.to_vec()
            };
            assert_eq!(product("cuda")?, product("cpu")?);
            assert_eq!(counter(&host.device("cuda")?, "cublas_products"), 1);
            Ok(())
        });
    }
}
