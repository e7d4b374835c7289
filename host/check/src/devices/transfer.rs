//! Copies to, from and between devices.

use super::{Cases, Rig};
use crate::fixture::{MIB, content};
use crate::verdict::{Verdict, ensure, equal, same_bytes, skip};
use plugdock::sdk::{Call, Tensor};
use plugdock::{Code, DType as T, Result, TensorSpec};
use std::sync::Arc;

const CALL: &Call = &Call::new();

fn upload(rig: &Rig, bytes: &[u8]) -> Result<Tensor> {
    rig.device.upload(TensorSpec::new(T::U8, &[bytes.len()]), bytes)
}

fn holds(rig: &Rig, what: &str, tensor: &Tensor, bytes: &[u8]) -> Verdict {
    same_bytes(what, &rig.device.download(tensor)?, bytes)
}

pub(super) fn add(cases: &mut Cases) {
    let rule = "A tensor of any type and shape comes back bit for bit";
    cases.add("transfer/every-type", rule, |rig| {
        for (dtype, shape) in T::ALL.iter().flat_map(|dtype| {
            [&[][..], &[0], &[2, 0, 3], &[1], &[3, 35], &[1; 64]].map(|shape| (*dtype, shape))
        }) {
            let spec = TensorSpec::new(dtype, shape);
            let bytes = content("bits", spec.byte_len()?);
            holds(rig, &format!("reading {spec}"), &rig.device.upload(spec, &bytes)?, &bytes)?;
        }
        Ok(())
    });
    cases.add("transfer/sizes", "Any number of bytes comes back whole", |rig| {
        let around =
            [4, 4096, 65536, MIB, 16 * MIB].into_iter().flat_map(|len| [len - 1, len, len + 1]);
        around.chain(rig.check.large.then_some(300 * MIB + 1)).try_for_each(|len| {
            let bytes = content("sizes", len);
            holds(rig, "reading a tensor", &upload(rig, &bytes)?, &bytes)
        })
    });
    cases.add("transfer/unfilled", "What is never filled reads as zeros", |rig| {
        [24, 70_001].into_iter().try_for_each(|len| {
            // For the allocator to hand out again.
            drop(upload(rig, &vec![0xa5; len])?);
            let tensor = rig.device.interface().allocate(CALL, TensorSpec::new(T::U8, &[len]))?;
            holds(rig, "reading a tensor that was never filled", &tensor, &vec![0; len])
        })
    });
    let rule = "A tensor can be filled in parts of any size, in any order";
    cases.add("transfer/in-parts", rule, |rig| {
        let bytes = content("parts", 4 * 70_001);
        let mut tensor =
            rig.device.interface().allocate(CALL, TensorSpec::new(T::F32, &[70_001]))?;
        for range in
            [65_537..bytes.len(), 1..7, bytes.len()..bytes.len(), 0..1, 4099..65_537, 7..4099]
        {
            rig.device.interface().copy_from_host(
                CALL,
                tensor.to_mut()?,
                range.start,
                &bytes[range],
            )?;
        }
        holds(rig, "reading the tensor", &tensor, &bytes)
    });
    let rule = "Reading part of a tensor gives that part, and writes nothing around it";
    cases.add("transfer/ranges", rule, |rig| {
        let bytes = content("ranges", 4 * 70_001);
        let tensor = rig.device.upload(TensorSpec::new(T::F32, &[70_001]), &bytes)?;
        [
            0..0,
            0..1,
            1..4,
            5..4098,
            65_535..200_002,
            bytes.len() - 3..bytes.len(),
            bytes.len()..bytes.len(),
        ]
        .into_iter()
        .try_for_each(|range| {
            let mut buffer = vec![0xa5; range.len() + 128];
            rig.device.interface().copy_to_host(
                CALL,
                &tensor,
                range.start,
                &mut buffer[63..][..range.len()],
            )?;
            same_bytes(
                format_args!("reading {range:?}, between guard bytes,"),
                &buffer,
                &[&[0xa5; 63][..], &bytes[range.clone()], &[0xa5; 65]].concat(),
            )
        })
    });
    let rule = "The host's bytes may change as soon as the copy returns, also in staging memory";
    cases.add("transfer/source-is-borrowed", rule, |rig| {
        let (device, len) = (rig.device.interface(), 2 * MIB);
        for mut buffer in [device.allocate_staging(CALL, len)?, Box::new(vec![0; len])] {
            let (buffer, mut tensors) = ((*buffer).as_mut(), Vec::new());
            for round in 0..4 {
                buffer.fill(round);
                tensors.push(upload(rig, buffer)?);
            }
            buffer.fill(0xff);
            (0..).zip(&tensors).try_for_each(|(round, tensor)| {
                device.copy_to_host(CALL, tensor, 0, buffer)?;
                same_bytes("reading an earlier tensor", buffer, &vec![round; len])
            })?;
        }
        Ok(())
    });
    let rule = "No two tensors overlap, however they come and go";
    cases.add("transfer/tensors-are-apart", rule, |rig| {
        let (mut rng, mut alive) = (fastrand::Rng::with_seed(rig.check.seed), Vec::new());
        for round in 0..300 {
            let most = 1 << rng.u32(..17);
            let bytes = content(&round.to_string(), rng.usize(..=most));
            alive.push((upload(rig, &bytes)?, bytes));
            if round % 3 == 2 {
                alive.swap_remove(rng.usize(..alive.len()));
            }
        }
        alive.iter().try_for_each(|(tensor, bytes)| {
            holds(rig, "reading one of many tensors", tensor, bytes)
        })
    });
    let rule = "A tensor can be copied from another device, and outlives the original";
    cases.add("transfer/between-devices", rule, |rig| {
        let twin = rig.twin()?;
        [0, 1, 5 * MIB + 1].into_iter().try_for_each(|len| {
            let bytes = content("between", len);
            let there = twin.device.copy(&upload(rig, &bytes)?)?;
            holds(&twin, "reading the copy", &there, &bytes)?;
            holds(rig, "reading the copy of the copy", &rig.device.copy(&there)?, &bytes)
        })
    });
    let rule =
        "Adopted memory gives its bytes at any alignment, is left unchanged, and is released";
    cases.add("transfer/adopted", rule, adopted);
    let rule = "Lent memory has the tensor's bytes, for as long as it is held";
    cases.add("transfer/lent", rule, lent);
    cases.add("transfer/past-4-gib", "Offsets have 64 bits", past_4_gib);
}

fn adopted(rig: &Rig) -> Verdict {
    struct Shifted(Vec<u8>, usize);
    impl AsRef<[u8]> for Shifted {
        fn as_ref(&self) -> &[u8] {
            &self.0[self.1..]
        }
    }
    let step = rig.step(8).ok();
    let array = step
        .as_ref()
        .map_or_else(|| rig.source(T::F32, 0).any(&[64]), |step| step.sample.inputs[0].clone());
    [0, 1].into_iter().try_for_each(|shift| {
        let memory = Arc::new(Shifted([vec![0; shift], array.to_bytes()].concat(), shift));
        let tensor = rig.device.adopt(array.spec(), memory.clone())?;
        step.iter().try_for_each(|step| {
            rig.holds(&step.sample, &step.after(&tensor)?, &step.expected(1)[1])
        })?;
        rig.holds("the adopted tensor", &tensor, &array)?;
        drop(tensor);
        rig.device.wait()?;
        same_bytes("the host's memory", (*memory).as_ref(), &array.to_bytes())?;
        ensure(
            Arc::strong_count(&memory) == 1,
            "the memory to be released with its tensor",
            "it is still held",
        )
    })
}

fn lent(rig: &Rig) -> Verdict {
    [0, 3, 70_001].into_iter().try_for_each(|len| {
        let bytes = content("lent", len);
        let memory = match rig.device.interface().lend(CALL, &upload(rig, &bytes)?) {
            Err(error) if error.code() == Code::Unimplemented => {
                return skip("the device lends no memory");
            }
            memory => memory?,
        };
        let _successor = upload(rig, &vec![0; len])?;
        same_bytes("the lent memory", (*memory).as_ref(), &bytes)
    })
}

fn past_4_gib(rig: &Rig) -> Verdict {
    const FAR: usize = (4 << 30) + 5;
    if !rig.check.large {
        return skip("a tensor of more than 4 GiB is made only with --large");
    }
    let (device, places) = (rig.device.interface(), [(5, *b"near"), (FAR, *b"far!")]);
    let mut tensor = match device.allocate(CALL, TensorSpec::new(T::U8, &[FAR + 4])) {
        Err(error) if error.code() == Code::ResourceExhausted => {
            return skip("the device has no room for 4 GiB");
        }
        tensor => tensor?,
    };
    places.iter().try_for_each(|(offset, bytes)| {
        device.copy_from_host(CALL, tensor.to_mut()?, *offset, bytes)
    })?;
    places.iter().try_for_each(|(offset, bytes)| {
        let mut buffer = [0; 4];
        device.copy_to_host(CALL, &tensor, *offset, &mut buffer)?;
        equal(format_args!("the bytes at {offset}"), &buffer, bytes)
    })
}
