"""Learn handwritten digits on a simulated Cerebras cluster: `cs_python digits.py`."""

import argparse

import cerebras.pytorch as cstorch
import torch
from digits_task import HELD_OUT, SGD, STEPS, held_out_batches, make_model, training_batches
from torch.nn.functional import cross_entropy

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--backend", choices=["CSX", "CPU"], default="CSX", type=str.upper)
parser.add_argument("--wafers", type=int, default=1)
parser.add_argument("--steps", type=int, default=STEPS, help="the step to stop after")
parser.add_argument("--save", metavar="PREFIX", help="write PREFIX-STEP.mdl every 40 steps")
parser.add_argument("--resume", metavar="FILE", help="go on from a checkpoint")
arguments = parser.parse_args()

if arguments.backend == "CSX":
    cluster = cstorch.distributed.ClusterConfig(num_csx=arguments.wafers)
    backend = cstorch.backend("CSX", cluster_config=cluster)
else:
    backend = cstorch.backend("CPU")

with backend.device:
    model = make_model()
compiled = cstorch.compile(model, backend)
optimizer = cstorch.optim.SGD(model.parameters(), **SGD)

done = 0
if arguments.resume:
    state = cstorch.load(arguments.resume)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    done = state["step"]


@cstorch.trace
def train(images, labels):
    loss = cross_entropy(compiled(images), labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss


@cstorch.trace
@torch.no_grad()
def count_right(images, labels):
    return (compiled(images).argmax(1) == labels).sum()


@cstorch.step_closure
def show(step, loss):
    if step % 40 == 0:
        print(f"step {step}: loss {loss.item():.4f}")


@cstorch.checkpoint_closure
def save(step):
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
    cstorch.save(state, f"{arguments.save}-{step}.mdl")


if done < arguments.steps:
    executor = cstorch.utils.data.DataExecutor(
        cstorch.utils.data.DataLoader(training_batches, done),
        num_steps=arguments.steps - done,
        checkpoint_steps=40 if arguments.save else None,
    )
    for step, batch in enumerate(executor, done + 1):
        show(step, train(*batch))
        save(step)

model.eval()
counts = []
note = cstorch.step_closure(lambda count: counts.append(count.item()))
for batch in cstorch.utils.data.DataExecutor(cstorch.utils.data.DataLoader(held_out_batches)):
    note(count_right(*batch))
print(f"held out: {sum(counts)} of {HELD_OUT} right, {sum(counts) / HELD_OUT:.1%}")
