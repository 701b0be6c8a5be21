import gzip
import os
import pickle
import random
from collections import namedtuple

import h5py
import ml_dtypes
import numpy as np
import pytest
import torch
from torch import nn

from tests.support.memoryx_cases import (
    OPTIMIZERS,
    RECORDED,
    SCHEDULERS,
    assert_same,
    descend,
    make_optimizer,
    sample,
)
from waferlab.cosim.wse.cstorch import optim
from waferlab.cosim.wse.cstorch.checkpoints import load, save
from waferlab.cosim.wse.cstorch.stepping import seeds
from waferlab.firmware.errors import InputError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.mdl"


def unzip(name, path):
    path.write_bytes(gzip.decompress((RECORDED / f"{name}.mdl.gz").read_bytes()))
    return path


class MakesFolder:
    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)


@pytest.mark.parametrize("name", ["vendor-2.10", "version-1"])
def test_a_kept_checkpoint_opens_whole_and_resumes_to_the_vendors_weights(name, path):
    state = load(unzip(name, path))
    assert_same(state["sample"], sample())
    weight, optimizer = make_optimizer(optim, *OPTIMIZERS["adamw"])
    scheduler = SCHEDULERS["sequential"](optim.lr_scheduler, optimizer)
    weight.data.copy_(state["weight"])
    optimizer.load_state_dict(state["optimizer"])
    scheduler.load_state_dict(state["scheduler"])
    for step in range(5, 12):
        descend(weight, optimizer, step, step + 1)
        scheduler.step()
    assert weight.tolist() == pytest.approx([0.3721432, 0.7865630, 0.1339198], abs=1e-6)


@pytest.mark.parametrize(
    "state",
    [
        sample(),
        torch.ones(2),
        {},
        {"a": torch.ones(1), "a/b": torch.zeros(1), "a%2Fb": torch.ones(2), ".": torch.ones(3)},
        [np.random.RandomState(0).get_state(), np.array(1.5), np.array([b"ab"])],
        [np.ones(2, ml_dtypes.bfloat16), torch.Size([2]), range(3), torch.tensor([1j]).conj()],
        ["x" * 100_000, b"x" * 100_000],
    ],
)
def test_what_is_saved_comes_back_and_outlasts_the_file(state, path):
    save(state, path)
    loaded = load(path)
    save({"other": torch.zeros(9)}, path)
    assert_same(loaded, state)
    assert [each.name for each in path.parent.iterdir()] == [path.name]


def test_numpys_truth_values_and_doubles_come_back_as_pythons(path):
    save([np.True_, np.float64(0.1)], path)
    assert_same(load(path), [True, 0.1])


def test_tied_weights_stay_tied_and_modules_keep_their_versions(path):
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.BatchNorm1d(2))
    model[1].weight = model[0].weight
    save(model.state_dict(), path)
    state = load(path)
    assert state["0.weight"] is state["1.weight"]
    assert state._metadata["2"] == {"version": 2}


def test_dropouts_seeds_resume(path):
    seeds.draw()
    save({}, path)
    expected = seeds.draw()
    load(path)
    assert seeds.draw() == expected


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"model": nn.ReLU()}, r"model holds a torch\.nn.*ReLU"),
        ({"f": [lambda: 0]}, r"f\.0 is a function"),
        ({"f": print}, r"builtins\.print"),
        ({"point": namedtuple("Point", "x")(1)}, "Point"),
        ({"a": {"b": 1}, "a.b": 2}, r"both be stored as a\.b"),
        ({(1, 2): 3}, r"the key \(1, 2\)"),
        ({"\0": 3}, "cannot store the name"),
        ({"t": torch.ones(2, device="meta")}, "t is a tensor that"),
        ({"t": torch.eye(2).to_sparse()}, "sparse_coo"),
        ({"a": np.array([None])}, "array of object"),
        ({"d": np.dtype("f4")}, "d holds a numpy"),
    ],
)
def test_what_could_not_be_loaded_is_refused_and_the_old_file_stays(state, message, path):
    save({"step": 1}, path)
    with pytest.raises(InputError, match=message):
        save(state, path)
    assert load(path) == {"step": 1}


def test_a_file_that_waferlab_did_not_write_is_not_replaced(path):
    before = unzip("vendor-2.10", path).read_bytes()
    with pytest.raises(InputError, match="waferlab did not write"):
        save({}, path)
    assert path.read_bytes() == before


def test_no_code_runs_from_a_file_of_either_kind(path):
    code = MakesFolder(path.parent / "made")
    with h5py.File(unzip("vendor-2.10", path), "r+") as file:
        file["sample.arguments"].attrs["__BYTES__"] = np.void(pickle.dumps(code))
    with pytest.raises(InputError, match=r"sample\.arguments holds a posix\.mkdir"):
        load(path)
    torch.save(code, path)
    with pytest.raises(InputError, match=r"posix\.mkdir"):
        load(path)
    assert not (path.parent / "made").exists()
    torch.save({"w": torch.ones(2)}, path)
    assert_same(load(path), {"w": torch.ones(2)})


@pytest.mark.parametrize("way", ["link", "storage", "virtual", "unwritten"])
def test_a_tensor_must_be_in_the_file_itself(way, path):
    with h5py.File(other := path.with_name("other"), "w") as file:
        file["w"] = np.ones(3, np.float32)
    with h5py.File(unzip("vendor-2.10", path), "r+") as file:
        del file["weight"]
        if way == "link":
            file["weight"] = h5py.ExternalLink(other, "w")
        elif way == "virtual":
            layout = h5py.VirtualLayout((3,), "f4")
            layout[:] = h5py.VirtualSource(other, "w", (3,))
            file.create_virtual_dataset("weight", layout)
        else:
            external = [(other, 0, 12)] if way == "storage" else None
            file.create_dataset("weight", (3,), "f4", external=external)
    with pytest.raises(InputError, match=r"weight is (a link|kept in another|damaged: some)"):
        load(path)


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("__waferlab__", 2, "version 2.*upgrade waferlab"),
        ("__version__", 0.6, "format 0.6.*upgrade waferlab"),
        ("__version__", 0.3, "save it again"),
        ("__SUCCESS__", False, "did not finish"),
    ],
)
def test_other_versions_are_refused(attribute, value, message, path):
    save({}, path)
    with h5py.File(path, "r+") as file:
        file.attrs[attribute] = value
    with pytest.raises(InputError, match=message):
        load(path)


def test_missing_and_foreign_files_are_refused(path):
    with pytest.raises(FileNotFoundError, match=r"cannot read .*: No such file"):
        load(path)
    path.write_text("step,loss\n")
    with pytest.raises(InputError, match=r"neither cstorch\.save nor"):
        load(path)
    h5py.File(path, "w").close()
    with pytest.raises(InputError, match="no checkpoint"):
        load(path)


def test_damage_anywhere_is_refused_or_harmless(path):
    state = {"step": 123456, "weight": torch.arange(200.0), "rate": np.float32(0.1)}
    save(state, path)
    whole, refused = path.read_bytes(), 0
    for place in random.Random(0).sample(range(len(whole)), 150):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            assert_same(load(path), state)
        except InputError:
            refused += 1
    assert refused > 50
    path.write_bytes(whole[:-1])
    with pytest.raises(InputError, match="damaged or cut short"):
        load(path)


def test_a_damaged_string_type_does_not_crash_hdf5(path):
    whole = unzip("vendor-2.10", path).read_bytes()
    path.write_bytes(whole.replace(b"\x19\x01\x01\x00\x10", b"\x19\x07\x01\x00\x10"))
    with pytest.raises(InputError, match="no proper type"):
        load(path)


def test_a_block_of_zeros_among_the_strings_does_not_hang_hdf5(path):
    whole = unzip("vendor-2.10", path).read_bytes()
    heap = whole.rindex(b"GCOL") + 16
    path.write_bytes(whole[:heap] + bytes(512) + whole[heap + 512 :])
    with pytest.raises(InputError, match="damaged"):
        load(path)
