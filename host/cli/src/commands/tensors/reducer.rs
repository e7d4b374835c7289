//! Reducing one chunk of a tensor with a device's standard ops. Soft placement runs those that it lacks on the CPU.

use super::summary::{Figure, SCALE, Summary};
use plugdock::eager::{AnyTensor as Tensor, Op};
use plugdock::{Code, DType, Device, Result, TensorSpec};

pub(super) struct Reducer {
    device: Device,
}

impl Reducer {
    pub(super) fn new(device: Device) -> Self {
        Self { device }
    }

    /// Adds one or more elements to `summary`.
    pub(super) fn add(&self, summary: &mut Summary, dtype: DType, bytes: &[u8]) -> Result<()> {
        let count = bytes.len() / dtype.size();
        let chunk = Tensor::from_bytes(&self.device, TensorSpec::new(dtype, &[count]), bytes)?;
        match dtype.is_float() {
            true => self.add_floats(summary, &chunk, count as u64),
            false => self.add_integers(summary, &chunk, count as u64),
        }
    }

    fn add_floats(&self, summary: &mut Summary, chunk: &Tensor, mut count: u64) -> Result<()> {
        let values = self.cast(chunk, DType::F64)?;
        let [mut for_sum, mut for_min, mut for_max] = [(); 3].map(|()| values.clone());
        let mut sum = self.float("ReduceSum", &for_sum)?;
        // A finite sum shows that there is no NaN and no infinity, which spares most chunks all this.
        if !sum.is_finite() {
            let (is_nan, is_inf) =
                (self.apply("IsNaN", [&values])?, self.apply("IsInf", [&values])?);
            let nan = self.count(&is_nan)?;
            (summary.nan, summary.inf, count) =
                (summary.nan + nan, summary.inf + self.count(&is_inf)?, count - nan);
            let with_nan_as = |value| {
                self.scalar(value).and_then(|value| self.apply("Where", [&is_nan, &value, &values]))
            };
            (for_sum, for_min, for_max) =
                (with_nan_as(0.0)?, with_nan_as(f64::INFINITY)?, with_nan_as(f64::NEG_INFINITY)?);
            sum = self.float("ReduceSum", &for_sum)?;
        }
        let scaled_sum = if sum.is_finite() {
            sum * SCALE
        } else {
            let scaled = self.apply("Mul", [&for_sum, &self.scalar(SCALE)?])?;
            self.float("ReduceSum", &scaled)?
        };
        if count > 0 {
            let (min, max) =
                (self.float("ReduceMin", &for_min)?, self.float("ReduceMax", &for_max)?);
            summary.add_extremes(count, Figure::Float(min), Figure::Float(max));
            summary.add_float_sum(sum, scaled_sum);
        }
        Ok(())
    }

    fn add_integers(&self, summary: &mut Summary, chunk: &Tensor, count: u64) -> Result<()> {
        let values =
            self.cast(chunk, if chunk.dtype() == DType::U64 { DType::U64 } else { DType::I64 })?;
        let (min, max) = (self.integer("ReduceMin", &values)?, self.integer("ReduceMax", &values)?);
        let mut sum = self.integer("ReduceSum", &values)?;
        if chunk.dtype().size() == 8 {
            // The sum has wrapped, and a rough one tells how many times.
            let rough =
                self.cast(chunk, DType::F64).and_then(|floats| self.float("ReduceSum", &floats))?;
            sum =
                sum.saturating_add((((rough - sum as f64) / 2f64.powi(64)).round() as i128) << 64);
        }
        summary.add_extremes(count, Figure::Integer(min), Figure::Integer(max));
        summary.add_integer_sum(sum);
        Ok(())
    }

    fn apply<const N: usize>(&self, op: &str, inputs: [&Tensor; N]) -> Result<Tensor> {
        Op::new(op).on(&self.device).run(&inputs)
    }

    fn cast(&self, tensor: &Tensor, to: DType) -> Result<Tensor> {
        Op::new("Cast").with("to", to).on(&self.device).run(&[tensor])
    }

    fn scalar(&self, value: f64) -> Result<Tensor> {
        Tensor::from_bytes(&self.device, TensorSpec::new(DType::F64, &[]), &value.to_ne_bytes())
    }

    fn reduce(&self, op: &str, tensor: &Tensor) -> Result<[u8; 8]> {
        self.apply(op, [tensor])?
            .to_bytes()?
            .try_into()
            .or(Err(Code::Internal.because("a reduction gave more than one number")))
    }

    fn float(&self, op: &str, tensor: &Tensor) -> Result<f64> {
        self.reduce(op, tensor).map(f64::from_ne_bytes)
    }

    fn integer(&self, op: &str, tensor: &Tensor) -> Result<i128> {
        let bytes = self.reduce(op, tensor)?;
        Ok(if tensor.dtype() == DType::U64 {
            u64::from_ne_bytes(bytes).into()
        } else {
            i64::from_ne_bytes(bytes).into()
        })
    }

    fn count(&self, flags: &Tensor) -> Result<u64> {
        let ones = self.cast(flags, DType::I64)?;
        Ok(self.integer("ReduceSum", &ones)?.clamp(0, flags.handle()?.byte_len() as i128) as u64)
    }
}
