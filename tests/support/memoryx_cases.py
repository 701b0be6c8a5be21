"""Small runs of optimizers, schedulers and sparsity, and a state with every kind of value.

Each takes the modules to use, since the vendor's package was recorded on the same runs.
"""

import argparse
import json
import random
from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
from torch import nn

RECORDED = Path(__file__).parents[1] / "cosim/wse/cstorch/recorded"
VENDOR = json.loads((RECORDED / "vendor.json").read_text())

OPTIMIZERS = {
    "sgd": ("SGD", {"lr": 0.1}),
    "dampened": ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    "nesterov": ("SGD", {"lr": 0.01, "momentum": 0.9, "nesterov": True, "maximize": True}),
    "adam": ("Adam", {}),
    "amsgrad": ("Adam", {"lr": 0.1, "weight_decay": 0.1, "amsgrad": True, "betas": (0.8, 0.5)}),
    "adamw": ("AdamW", {"lr": 0.1, "weight_decay": 0.1, "eps": 0.01}),
    "biased": ("AdamW", {"lr": 0.01, "correct_bias": False}),
    "adamax": ("Adamax", {"lr": 0.1, "weight_decay": 0.1}),
    "lamb": ("Lamb", {"lr": 0.1, "weight_decay": 0.1}),
    "lion": ("Lion", {"lr": 0.1, "weight_decay": 0.1}),
    "adagrad": ("Adagrad", {"lr": 0.1, "lr_decay": 0.1, "initial_accumulator_value": 0.2}),
    "adadelta": ("Adadelta", {"weight_decay": 0.1}),
    "rmsprop": ("RMSprop", {}),
    "centered": ("RMSprop", {"momentum": 0.5, "centered": True, "weight_decay": 0.1}),
}

SCHEDULERS = {
    "constant": lambda m, o: m.ConstantLR(o, 0.1),
    "linear": lambda m, o: m.LinearLR(o, 0.0, 0.5, 9),
    "polynomial": lambda m, o: m.PolynomialLR(o, 0.5, 0.1, 9, 2.5, True),
    "exponential": lambda m, o: m.ExponentialLR(o, 0.5, 4, 0.7),
    "staircase": lambda m, o: m.ExponentialLR(o, 0.5, 4, 0.7, True),
    "inverse_time": lambda m, o: m.InverseExponentialTimeDecayLR(o, 0.5, 2, 7, 0.3, True),
    "inverse_root": lambda m, o: m.InverseSquareRootDecayLR(o, 0.5, 2.0, 4),
    "cosine": lambda m, o: m.CosineDecayLR(o, 0.5, 0.1, 9),
    "annealing": lambda m, o: m.CosineAnnealingLR(o, 0.5, 9, 0.1),
    "restarts": lambda m, o: m.CosineAnnealingWarmRestarts(o, 0.5, 7, 1, 0.1),
    "step": lambda m, o: m.StepLR(o, 0.5, 4, 0.7),
    "multistep": lambda m, o: m.MultiStepLR(o, 0.5, 0.7, [3, 8]),
    "multiplicative": lambda m, o: m.MultiplicativeLR(o, 0.5, 0.9),
    "lambda": lambda m, o: m.LambdaLR(o, 0.5),
    "cyclic": lambda m, o: m.CyclicLR(o, 0.1, 0.5, 3),
    "halving": lambda m, o: m.CyclicLR(o, 0.1, 0.5, 3, 5, "triangular2"),
    "fading": lambda m, o: m.CyclicLR(o, 0.1, 0.5, 3, 2, "exp_range", 0.9),
    "one_cycle": lambda m, o: m.OneCycleLR(o, 0.1, 0.5, 20),
    "three_phase": lambda m, o: m.OneCycleLR(o, 0.1, 0.5, 24, 0.3, 10.0, True, "linear"),
    "piecewise": lambda m, o: m.PiecewiseConstantLR(o, [0.5, 0.3, 0.1], [3, 8]),
    "sequential": lambda m, o: m.SequentialLR(
        o, [m.LinearLR(o, 0.0, 0.5, 3), m.CosineDecayLR(o, 0.4, 0.1, 9)], [3]
    ),
    "chained": lambda m, o: m.ChainedScheduler(
        [m.LinearLR(o, 0.1, 0.5, 9), m.StepLR(o, 0.3, 4, 0.7)]
    ),
}

_RIGL = {"algorithm": "rigl", "sparsity": 0.7, "update": {"freq": 3}}
_GMP = {"algorithm": "gmp", "update": {"freq": 2, "stop": 9}}
SPARSITIES = {
    "static": 0.9,
    "checkerboard": {"sparsity": 0.7, "init_method": "checkerboard"},
    "rigl": _RIGL,
    "rigl_90": _RIGL | {"sparsity": 0.9, "drop_fraction": 0.5, "init_method": "topk"},
    "rigl_late": _RIGL | {"update": {"freq": 2, "start": 3}},
    "rigl_in": _RIGL | {"balance_in_groups": 2},
    "rigl_out": _RIGL | {"balance_out_groups": 2, "update": None},
    "rigl_cycling": _RIGL | {"sparsity": [0.5, 0.8, 0.3], "update": {"steps": [0, 2, 5, 6, 10]}},
    "set": _RIGL | {"algorithm": "set"},
    "gmp_linear": _GMP | {"sparsity": {"type": "linear", "init": 0.1, "slope": 0.1}},
    "gmp_exp": _GMP | {"sparsity": {"type": "exp", "init": 0.0, "gamma": -0.2, "final": 0.9}},
    "gmp_power": _GMP | {"sparsity": {"type": "power", "init": 0.2, "beta": 1.2}},
    "gmp_cosine": _GMP
    | {"schedule": {"type": "cosine", "init": 0.1, "half_period": 8, "minimum": 0.8}},
    "two": [_RIGL | {"param_filter": "1.weight"}, {"sparsity": 0.5, "param_filter": ["0.*"]}],
}


def make_optimizer(optim, kind, options):
    weight = nn.Parameter(torch.tensor([0.5, -1.0, 2.0]))
    return weight, getattr(optim, kind)([weight], **options)


def descend(weight, optimizer, start, stop):
    """The gradients span enough magnitudes for the place of eps to matter."""
    for step in range(start, stop):
        optimizer.zero_grad()
        ((weight * (1 + step % 3) - 1).square() * torch.tensor([1e-4, 0.1, 0.05])).sum().backward()
        optimizer.step()


def rates(optimizer, scheduler, steps):
    found = []
    for _ in range(steps):
        found.append(float(optimizer.param_groups[0]["lr"]))
        scheduler.step()
    return found


def noise(step, shape, ties):
    values = np.random.RandomState(step).randn(*shape)
    return torch.tensor(values.round() if ties else values, dtype=torch.float32)


def sparse_model(optim, sparse, config, shape, ties):
    model = nn.Sequential(nn.Linear(shape[1], shape[0]), nn.Linear(*shape))
    for number, weight in enumerate(model.parameters()):
        weight.data.copy_(noise(100 + number, weight.shape, ties))
    optimizer = optim.SGD(model.parameters(), lr=0.25, momentum=0.5)
    sparsity = sparse.configure(config)
    sparsity.apply(model)
    optimizer.apply(sparsity)
    torch.manual_seed(0)
    sparsity.initialize()
    return model, optimizer, sparsity


def sparse_steps(model, optimizer, ties, start, stop):
    """All the masks after each step, in hexadecimal. With `ties` most gradients are 0 or 1."""
    found = []
    for step in range(start, stop):
        model(torch.zeros(model[0].in_features))
        sum((w * noise(step, w.shape, ties)).sum() for w in model.parameters()).backward()
        optimizer.step()
        optimizer.zero_grad()
        masks = torch.cat([mask.flatten() for mask in model.buffers()])
        found.append(np.packbits(masks.numpy()).tobytes().hex())
    return found


def masks_of(optim, sparse, config, shape, ties):
    model, optimizer, _sparsity = sparse_model(optim, sparse, config, shape, ties)
    return sparse_steps(model, optimizer, ties, 0, 12)


def sample():
    shared = torch.arange(6.0).reshape(2, 3)
    return {
        "model": OrderedDict([("fc.weight", shared), ("tied", shared), ("turned", shared.T)]),
        "half": (torch.tensor([1.5, -0.0, 3e38]).bfloat16(), torch.tensor(0.1).half()),
        "others": [torch.tensor([True, False]), torch.tensor(2**40), torch.zeros(0, 3)],
        "numbers": {0: 1, 7: [1, 0.1, True, None, 10**30, float("inf")], "": "Grüße\r\n"},
        "empty": [{}, [], (), ""],
        "train/loss": np.arange(4, dtype=np.uint32),
        "tags": {"decay"},
        "pickled": [np.float32(0.1), np.int64(3), 1j, torch.bfloat16, b"\0", frozenset("a")],
        "arguments": argparse.Namespace(lr=0.1, out=Path("runs/a"), device=torch.device("cpu")),
        "generator": torch.Generator().manual_seed(1).get_state()[:64],
        "random": random.Random(1).getstate()[1][:2],
    }


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()))
    elif type(expected) in (list, tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, torch.Tensor):
        torch.testing.assert_close(found, expected, rtol=0, atol=0)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(found, expected, strict=True)
    else:
        assert found == expected
