"""Learn handwritten digits in plain PyTorch: `python digits_plain.py`."""

import itertools

import torch
from digits_task import HELD_OUT, SGD, STEPS, held_out_batches, make_model, training_batches
from torch.nn.functional import cross_entropy

model = make_model()
optimizer = torch.optim.SGD(model.parameters(), **SGD)

for step, (images, labels) in enumerate(itertools.islice(training_batches(), STEPS), 1):
    loss = cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 40 == 0:
        print(f"step {step}: loss {loss.item():.4f}")

right = sum(int((model(images).argmax(1) == labels).sum()) for images, labels in held_out_batches())
print(f"held out: {right} of {HELD_OUT} right, {right / HELD_OUT:.1%}")
