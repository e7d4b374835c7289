//! For each line of input, prints how many seconds candle takes to add two 1-element tensors.

use candle_core::{Device, Result, Tensor};
use std::hint::black_box;
use std::time::Instant;

const CALLS: u32 = 1_000_000;

fn main() -> Result<()> {
    let (a, b) = (Tensor::new(&[1f32], &Device::Cpu)?, Tensor::new(&[2f32], &Device::Cpu)?);
    for _ in std::io::stdin().lines() {
        let start = Instant::now();
        for _ in 0..CALLS {
            black_box(black_box(&a).add(black_box(&b))?);
        }
        println!("{}", start.elapsed().as_secs_f64() / f64::from(CALLS));
    }
    Ok(())
}
