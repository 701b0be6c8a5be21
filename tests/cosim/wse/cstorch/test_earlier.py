"""The spellings of Cerebras's earlier releases."""

from unittest.mock import Mock, call

import pytest
import torch

from waferlab.cosim.wse.cstorch import earlier, optim, precision
from waferlab.cosim.wse.cstorch.executor import DataExecutor, compute_num_steps
from waferlab.cosim.wse.cstorch.loaders import DataLoader
from waferlab.cosim.wse.cstorch.tracing import trace
from waferlab.firmware.errors import InputError

LOADER = DataLoader(lambda: [torch.ones(2), torch.ones(2) * 2])


def test_an_executor_takes_the_cluster_and_a_writer(csx):
    writer, step = Mock(base_step=11), trace(lambda x: earlier.summarize_scalar("sum", x.sum()))
    for x in DataExecutor(LOADER, cs_config=earlier.CSConfig(num_csx=2), writer=writer):
        step(x)
    assert writer.add_scalar.mock_calls == [call("sum", 2, 11), call("sum", 4, 12)]
    with pytest.raises(InputError, match="has started with num_csx=2"):
        DataExecutor(LOADER, cs_config=earlier.CSConfig(num_csx=3))


@pytest.mark.parametrize(("value", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_use_bfloat16(value, dtype):
    earlier.use_bfloat16(value)
    assert precision.get_floating_point_dtype() is dtype


def test_an_optimizer_and_its_schedulers_by_name():
    optimizer = earlier.configure_optimizer("sgd", [torch.ones(1)], learning_rate=9, momentum=0.5)
    line = {"initial_learning_rate": 0, "end_learning_rate": 1, "total_iters": 2}
    scheduler = earlier.configure_lr_scheduler(optimizer, [{"scheduler": "Linear", **line}, 3])
    rates = [(scheduler.get_last_lr()[0].item(), scheduler.step())[0] for _ in range(4)]
    assert (type(optimizer), rates) == (optim.SGD, [0, 0.5, 3, 3])
    with pytest.raises(InputError, match=r"'Muon' is none of .*AdamW"):
        earlier.configure_optimizer("Muon", [])


def test_the_number_of_steps_is_the_least_that_a_limit_allows():
    assert compute_num_steps(LOADER, num_epochs=3) == 6
    assert compute_num_steps(LOADER, initial_step=1, max_steps=5, num_epochs=3) == 4
    with pytest.raises(InputError, match="leave a step to run"):
        compute_num_steps(LOADER, initial_step=5, max_steps=5)
