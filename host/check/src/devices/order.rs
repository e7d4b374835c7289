//! What an asynchronous device owes: results in the order that they depend on each other.

use super::Cases;
use crate::verdict::Verdict;
use plugdock::sdk::Call;

pub(super) fn add(cases: &mut Cases) {
    let rule =
        "Each op sees the result of the one before, though nobody waited and that one was released";
    cases.add("order/chain", rule, |rig| {
        let step = rig.step(24)?;
        let last = (0..201).try_fold(step.inputs[0].clone(), |state, _| step.after(&state))?;
        rig.holds(format_args!("201 times {}", step.sample), &last, &step.expected(201)[201])
    });
    let rule = "A result does not change when its op runs again, or when it is an input";
    cases.add("order/results-stay", rule, |rig| {
        let step = rig.step(24)?;
        let mut states = vec![step.inputs[0].clone()];
        for index in 0..20 {
            states.push(step.after(&states[index])?);
        }
        let mut pairs = states.iter().zip(step.expected(20)).enumerate().rev();
        pairs.try_for_each(|(count, (state, expected))| {
            rig.holds(format_args!("{count} times {}", step.sample), state, &expected)
        })
    });
    let rule = "Work that is pending keeps its inputs and its op, whose memory others would reuse";
    cases.add("order/inputs-released-early", rule, |rig| {
        let expected = rig.step(64)?.expected(1).remove(1);
        let mut results = Vec::new();
        for _ in 0..8 {
            let step = rig.step(64)?;
            let (result, noise) =
                (step.after(&step.inputs[0])?, rig.source(expected.dtype, 0).any(&expected.shape));
            drop(step);
            results.push((result, [rig.upload(&noise)?, rig.upload(&noise)?]));
        }
        results.iter().try_for_each(|(result, _)| {
            rig.holds("a result whose inputs are gone", result, &expected)
        })
    });
    cases.add("order/any-shape", "One prepared op runs on inputs of any shape", |rig| {
        let first = rig.step(4)?;
        [4, 9, 1, 33, 4].into_iter().try_for_each(|side| {
            let step = rig.step(side)?;
            rig.holds(&step.sample, &first.op.run(&step.inputs)?, &step.expected(1)[1])
        })
    });
    let rule = "Waiting works for a tensor and for all, twice over and with nothing to wait for";
    cases.add("order/wait", rule, |rig| {
        let (step, device) = (rig.step(24)?, rig.device.interface());
        let result = step.after(&step.inputs[0])?;
        let waits = [Some(&result), Some(&result), Some(&step.inputs[0]), None, None];
        waits.into_iter().try_for_each(|tensor| device.wait(&Call::new(), tensor))?;
        rig.holds(&step.sample, &result, &step.expected(1)[1])
    });
    let rule = "A copy to another device waits for its source";
    cases.add("order/copy-of-pending", rule, |rig| -> Verdict {
        let (step, twin) = (rig.step(24)?, rig.twin()?);
        let last = (0..21).try_fold(step.inputs[0].clone(), |state, _| step.after(&state))?;
        twin.holds("the copy", &twin.device.copy(&last)?, &step.expected(21)[21])
    });
}
