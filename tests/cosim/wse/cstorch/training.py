"""A transformer and a CNN, each trained through `cerebras.pytorch` and in plain PyTorch.

As a script: `cs_python -m tests.cosim.wse.cstorch.training WAFERS STEPS FOLDER [FATAL_STEP]`.
It resumes from the folder's checkpoint if there is one.
"""

import os
import signal
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import torch

from tests.support.torch_models import Gpt, cnn
from waferlab.cosim.wse.cstorch.package import MODULES

# At twice the CNN's rate, PyTorch's own bf16 losses stray by over 2% from its f32 ones.
SGD = {"gpt": {"lr": 0.2, "momentum": 0.9}, "cnn": {"lr": 0.025, "momentum": 0.9}}
SCALE = 256


def _text(random):
    """Each token is three more than the one before."""
    ids = (torch.randint(11, (4, 1), generator=random) + 3 * torch.arange(5)) % 11
    return ids[:, :-1], ids[:, 1:]


def _images(random):
    """The label is the row that is bright."""
    labels = torch.randint(5, (4,), generator=random)
    rows = torch.arange(8).view(8, 1) == labels.view(4, 1, 1, 1)
    return torch.randn(4, 1, 8, 8, generator=random) + 3 * rows, labels


def _model(name, dropout=0.0):
    torch.manual_seed(0)
    return cnn() if name == "cnn" else Gpt(vocabulary=11, hidden=8, positions=4, dropout=dropout)


def _batches(name, first, last):
    draw = _images if name == "cnn" else _text
    return [draw(torch.Generator().manual_seed(step)) for step in range(first, last)]


def in_plain_pytorch(name, steps, half=None):
    """The losses."""
    model, losses = _model(name), []
    optimizer = torch.optim.SGD(model.parameters(), **SGD[name])
    scaler = torch.amp.GradScaler("cpu", init_scale=SCALE)
    for batch in _batches(name, 0, steps):
        with torch.autocast("cpu", half) if half else nullcontext():
            loss = model(*batch)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def on_wafers(name, steps, half=None, wafers=1):
    """The losses."""
    cstorch, amp, data, distributed, optim = (
        SimpleNamespace(**MODULES[each])
        for each in ("", ".amp", ".utils.data", ".distributed", ".optim")
    )
    backend = cstorch.backend("CSX", cluster_config=distributed.ClusterConfig(num_csx=wafers))
    if half:
        amp.set_half_dtype(half)
    model = cstorch.compile(_model(name), backend)
    optimizer, scaler = optim.SGD(model.parameters(), **SGD[name]), amp.GradScaler(SCALE)

    @cstorch.trace
    def step(batch):
        loss = model(*batch)
        amp.optimizer_step(loss, optimizer, scaler)
        return loss

    executor = data.DataExecutor(data.DataLoader(_batches, name, 0, steps))
    return [step(batch).item() for batch in executor]


def _resumable(wafers, steps, checkpoint, fatal_step):
    """It has every kind of state: moments, a schedule, a loss scale, masks and dropout."""
    import cerebras.pytorch as cstorch

    cluster = cstorch.distributed.ClusterConfig(num_csx=wafers)
    model = cstorch.compile(_model("gpt", 0.1), cstorch.backend("CSX", cluster_config=cluster))
    optimizer = cstorch.optim.AdamW(model.parameters(), lr=0.01, weight_decay=0.1)
    sparsity = cstorch.sparse.RigL(sparsity=0.5, update={"freq": 3}, drop_fraction=0.3)
    model.apply(sparsity)
    optimizer.apply(sparsity)
    scheduler = cstorch.optim.lr_scheduler.ExponentialLR(optimizer, 0.01, 1, 0.8)
    scaler = cstorch.amp.GradScaler("dynamic", init_scale=4, steps_per_increase=2)
    parts = {"model": model, "optimizer": optimizer, "sparsity": sparsity}
    parts |= {"scheduler": scheduler, "scaler": scaler}
    done = 0
    if checkpoint.exists():
        state = cstorch.load(checkpoint)
        done = state["step"]
        for name, part in parts.items():
            part.load_state_dict(state[name])

    @cstorch.trace
    def train(batch):
        loss = model(*batch)
        cstorch.amp.optimizer_step(loss, optimizer, scaler, max_gradient_norm=1.0)
        scheduler.step()
        return loss

    @cstorch.checkpoint_closure
    def save(step):
        state = {name: part.state_dict() for name, part in parts.items()}
        cstorch.save(state | {"step": step}, checkpoint)

    loader = cstorch.utils.data.DataLoader(_batches, "gpt", done, steps)
    for step, batch in enumerate(cstorch.utils.data.DataExecutor(loader, None, 2), done + 1):
        print(train(batch).item(), flush=True)
        if step == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)
        save(step)


if __name__ == "__main__":
    wafers, steps, folder, fatal_step = [*sys.argv[1:], "0"][:4]
    _resumable(int(wafers), int(steps), Path(folder, "latest.mdl"), int(fatal_step))
