import sys

import pytest
import torch

from waferlab.cosim.run import progress as lines
from waferlab.cosim.wse.cstorch import progress
from waferlab.cosim.wse.cstorch.backend import backend
from waferlab.cosim.wse.cstorch.closures import checkpoint_closure, step_closure
from waferlab.cosim.wse.cstorch.executor import DataExecutor, current_executor
from waferlab.cosim.wse.cstorch.loaders import DataLoader, SyntheticDataset
from waferlab.firmware.errors import InputError


@pytest.fixture(autouse=True)
def cpu():
    return backend("cpu")


class Counting:
    """0, 1, 2, from wherever it was."""

    def __init__(self):
        self.at = 0

    def __iter__(self):
        while self.at < 3:
            self.at += 1
            yield self.at - 1
        self.at = 0

    def state_dict(self):
        return {"at": self.at}

    def load_state_dict(self, state):
        self.at = state["at"]

    def aggregate_state_dict(self, states):
        return {"workers": states}

    def deaggregate_state_dict(self, state):
        return state["workers"][0]


def test_a_loader_that_runs_out_starts_again():
    assert list(DataExecutor(DataLoader(range, 3), num_steps=7)) == [0, 1, 2, 0, 1, 2, 0]
    assert list(DataExecutor(DataLoader(range, 3))) == [0, 1, 2]


@pytest.mark.parametrize("stop", [1, 2, 3, 4])
def test_a_restartable_loader_goes_on_where_it_was(stop):
    first, second = DataLoader(Counting), DataLoader(Counting)
    before = list(DataExecutor(first, stop))
    second.load_state_dict(first.state_dict())
    assert before + list(DataExecutor(second, 6 - stop)) == [0, 1, 2, 0, 1, 2]


def test_closures_run_in_order_at_the_end_of_the_step_with_the_values_they_were_given():
    seen, value = [], torch.zeros(())
    note = step_closure(lambda into, values: into.append(values["a"].item()))
    for _ in DataExecutor(DataLoader(range, 2)):
        note(seen, values={"a": value})
        value += 1
        note(seen, values={"a": value})
        seen.append("end")
    note(seen, {"a": value})
    assert seen == ["end", 0, 1, "end", 1, 2, 2]


@pytest.mark.parametrize(("every", "steps"), [(3, [3, 6, 7]), (9, [7]), (None, []), (0, [])])
def test_checkpoint_steps(every, steps):
    seen = []
    note = checkpoint_closure(lambda: seen.append(current_executor().user_iteration))
    for _ in DataExecutor(DataLoader(range, 7), checkpoint_steps=every):
        note()
    assert seen == steps


def test_an_evaluation_may_run_inside_a_step_and_a_loop_may_be_left():
    seen = []
    note = step_closure(seen.append)
    for step in DataExecutor(DataLoader(range, 3)):
        note(step)
        if step == 1:
            break
        for letter in DataExecutor(DataLoader(list, "ab")):
            note(letter)
    note("after")
    assert seen == ["a", "b", 0, "after"]


def test_the_profiler_counts_samples():
    data = SyntheticDataset({"x": torch.ones(2), "y": torch.tensor}, num_samples=5)
    executor = DataExecutor(DataLoader(torch.utils.data.DataLoader, data, batch_size=2))
    assert [batch["y"].tolist() for batch in executor] == [[0, 1], [2, 3], [4]]
    assert executor.profiler.rate_tracker.total_samples == 5


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: DataLoader([1]), "a function that makes a loader, not a list"),
        (lambda: DataExecutor([1]), "needs a cstorch.utils.data.DataLoader"),
        (lambda: DataExecutor(DataLoader(range, 3), 0), "num_steps must be at least 1"),
        (lambda: DataExecutor(DataLoader(iter, [1])), "needs num_steps"),
        (lambda: list(DataExecutor(DataLoader(list), 1)), "no batch for step 1"),
        (lambda: list(DataExecutor(DataLoader(iter, [1]), 2)), "no batch for step 2"),
        (lambda: DataLoader(list).state_dict(), "a list has no state"),
        (lambda: backend("GPU"), 'must be "CSX" or "CPU", not \'GPU\''),
        (lambda: backend("CSX", wafers=2), "no argument wafers"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_has_the_steps_the_loss_and_the_simulated_time(is_terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setattr(lines, "FIRST_SECONDS", 0)
    monkeypatch.setattr(progress, "_lines", lines.ProgressLines)
    progress._bars.cache_clear()
    with progress.progress(9) as show:
        show(4, 0.25, 1.5e-3)
        progress._bars().refresh()
        print("a result")
    progress._bars.cache_clear()
    out, err = capsys.readouterr()
    assert out == "a result\n"
    assert "loss 0.2500, 1.500 ms simulated" in err
    assert ("4/9" if is_terminal else "step 4 of 9") in err
