import re

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.support.torch_graphs import run
from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.tracer import active_tracer, capture

X = torch.ones(2, 3)
READS = "needs a tensor's value.*step_closure"


def line_of(function):
    return re.escape(f"{__file__}:{function.__code__.co_firstlineno}: ")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.sum().item(), READS),
        (lambda x: 1 if x.sum() > 0 else 2, READS),
        (lambda x: x.numpy(), READS),
        (lambda x: x.tolist(), READS),
        (lambda x: X.numpy(), READS),
        (lambda x: X[0, 0].item(), READS),
        (lambda x: x.nonzero(), READS),
        (lambda x: x[x > 0], READS),
        (lambda x: torch.equal(x, x), READS),
        (lambda x: x.sort(), "aten.sort: the tensor graph has no such operation"),
        (lambda x: x.median(), "aten.median: the tensor graph has no such operation"),
        (lambda x: x.acos(), "aten.acos: the tensor graph has no such operation"),
        (lambda x: torch.fft.rfft(x), "aten._fft_r2c: "),
        (lambda x: x.view(torch.int32), "bits cannot be taken as another type"),
        (lambda x: x.long() & 1, "takes only booleans"),
        (lambda x: x @ x.half().T, "two types, f32 and f16"),
        (lambda x: x * 1j, "complex tensors can only"),
        (lambda x: x.long() + (1 << 25), "the integer 33,554,432, and the limit is 16,777,216"),
        (lambda x: x[:, :1].expand(2, 3).add_(1), "share|single memory location"),
    ],
)
def test_refused_with_the_users_line(function, message):
    with pytest.raises(InputError, match=f"^{line_of(function)}cannot trace .*({message})"):
        capture(function, (X,))
    assert active_tracer() is None
    assert type(X + 1) is torch.Tensor


def test_printing_and_reading_a_literal_are_allowed(capsys):
    capture(lambda x: print(x, f"{x.sum():.2f}", int(torch.tensor(3))), (X,))
    shown = "traced([2, 3], dtype=torch.float32) traced([], dtype=torch.float32) 3\n"
    assert capsys.readouterr().out == shown


def test_a_traced_tensor_has_no_value_afterwards():
    kept = []
    capture(kept.append, (X,))
    for read in (lambda x: x.sum()), (lambda x: x.tolist()), (lambda x: x.numpy()):
        with pytest.raises(InputError, match="no value outside"):
            read(kept[0])


WEIGHT = nn.Parameter(torch.ones(3, 3))


@pytest.mark.parametrize(
    ("function", "good", "bad", "message"),
    [
        (lambda n: F.embedding(n, WEIGHT), 2, 3, "index 3, outside the range from 0 to 2"),
        (lambda n: F.embedding(n + 1, WEIGHT), -1, -2, "index -1"),
        (lambda n: F.cross_entropy(X, n), -100, -1, "label -1"),
        (lambda n: X.gather(1, n[:, None]), 2, 3, "index 3"),
        (lambda n: WEIGHT[n], -3, -4, "index -4, outside the range from -3 to 2"),
        (lambda n: n * 5000, 3000, 4000, "integer 20,000,000"),
        (lambda n: F.embedding(n + (X @ WEIGHT).argmax(1), WEIGHT), 2, 3, "a computed index"),
    ],
)
def test_a_value_out_of_range(function, good, bad, message):
    trace = capture(function, (torch.tensor([0, 0]),))
    good = torch.tensor([0, good])
    torch.testing.assert_close(run(trace, good), function(good))
    with pytest.raises(InputError, match=f"^{line_of(function)}aten.* met (the )?{message}"):
        run(trace, torch.tensor([0, bad]))


def test_an_integer_beyond_the_limit():
    count = torch.tensor(0)
    trace = capture(lambda: count * 1.0)
    count += (1 << 24) + 1
    with pytest.raises(InputError, match="has the integer 16,777,217"):
        run(trace)


def test_a_forward_pass_after_the_update():
    def step(x):
        (x @ WEIGHT).sum().backward()
        active_tracer().defer(print)
        return x @ WEIGHT.T

    with pytest.raises(InputError, match="only after its last forward and backward pass"):
        capture(step, (X,))


def test_a_read_after_a_call_has_changed_the_tensor():
    scale = torch.ones(())

    def step(x):
        y = x * scale
        active_tracer().defer(scale.mul_, 2)
        return y * scale

    with pytest.raises(InputError, match="after a call on the host has changed it"):
        run(capture(step, (X,)), X)


def test_a_buffer_that_grows():
    model = nn.Module()
    model.register_buffer("seen", X)

    def step(x):
        model.seen = torch.cat((model.seen, x))

    with pytest.raises(InputError, match=r"replaces a tensor of the shape \[2, 3\]"):
        capture(step, (X,), models=[model])
    assert model.seen is X
