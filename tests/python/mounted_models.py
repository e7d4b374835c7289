"""Saves a real model in the working directory as its users do, or checks what is there."""

import sys
from pathlib import Path

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter
from transformers import AutoModel

original = AutoModel.from_pretrained(Path(sys.argv[1]).parent)
STEPS = 30

if sys.argv[2] == "write":
    torch.save(original.state_dict(), "checkpoint.tmp")
    Path("checkpoint.tmp").replace("checkpoint.pt")
    original.save_pretrained("sharded", max_shard_size="20MB")
    with SummaryWriter("runs") as writer:
        for step in range(STEPS):
            writer.add_scalar("loss", step / 2, step)
            writer.flush()
else:
    assert len(list(Path("sharded").glob("*.safetensors"))) > 2
    for state in [
        torch.load("checkpoint.pt"),
        torch.load("checkpoint.pt", mmap=True),
        AutoModel.from_pretrained("sharded").state_dict(),
    ]:
        torch.testing.assert_close(dict(state), dict(original.state_dict()), rtol=0, atol=0)
    losses = [event.value for event in EventAccumulator("runs").Reload().Scalars("loss")]
    assert losses == [step / 2 for step in range(STEPS)]
    print("checked")
