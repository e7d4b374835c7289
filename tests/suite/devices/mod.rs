mod front_end;
mod kernels;

use plugdock::{DType, Device, OpRequest, Result, Tensor, TensorSpec};

fn run(device: &Device, request: OpRequest, inputs: &[&Tensor]) -> Result<Tensor> {
    device.prepare(&request)?.run(&inputs.iter().copied().cloned().collect::<Vec<_>>())
}

fn cast(device: &Device, tensor: &Tensor, to: DType) -> Tensor {
    run(device, OpRequest::new("Cast", [tensor.dtype()]).with("to", to), &[tensor]).unwrap()
}

fn tensor(device: &Device, dtype: DType, shape: &[usize], values: &[f64]) -> Tensor {
    let bytes: Vec<_> = values.iter().flat_map(|value| value.to_ne_bytes()).collect();
    cast(device, &device.upload(TensorSpec::new(DType::F64, shape), &bytes).unwrap(), dtype)
}

fn values(device: &Device, tensor: &Tensor) -> Vec<f64> {
    let bytes = device.download(&cast(device, tensor, DType::F64)).unwrap();
    bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect()
}
