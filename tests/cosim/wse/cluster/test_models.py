"""The parts that need no mesh."""

import re

import numpy as np
import pytest

from waferlab.cosim.wse.cluster.settings import VARIABLES, ClusterSettings
from waferlab.cosim.wse.cluster.swarmx import Trunk, tree_sum
from waferlab.cosim.wse.cluster.updates import Updates
from waferlab.firmware import WSE3, InputError
from waferlab.firmware.graph.nodes import mask_name

PLENTY = np.full((2, 2), 10**6)


def test_the_tree_adds_in_fours():
    parts = np.float32([2**24, 1, 1, 1, 1, 1])[:, None]
    assert tree_sum(parts) == 2**24 + 2  # a chain would lose every 1


def test_joint_words_pass_once_and_own_words_each_time():
    joint, own = Trunk(2, 2, rate=1), Trunk(2, 2, rate=1)
    for x in range(2):
        joint.queue(x, [100, 100], joint=True)
        own.queue(x, [100, 100], joint=False)
    assert joint.carry(PLENTY, 80)
    assert own.carry(PLENTY, 80)
    assert (joint.carried == 40).all()
    assert (own.carried == 20).all()


def test_a_full_column_holds_up_its_joint_words_and_no_other_column():
    trunk = Trunk(2, 2, rate=1)
    for x in range(2):
        trunk.queue(x, [7, 30], joint=False)
        trunk.queue(x, [100, 100], joint=True)
    assert not trunk.carry(np.array([[10, 999], [999, 999]]), 500)
    assert trunk.carried.tolist() == [[10, 107], [33, 130]]


def test_a_rate_of_less_than_a_word_a_quantum_is_kept():
    trunk = Trunk(2, 2, rate=0.01)
    for x in range(2):
        trunk.queue(x, [100, 100], joint=False)
    for _ in range(400):
        trunk.carry(PLENTY, 10)
    assert trunk.carried.sum() == pytest.approx(40, abs=4)


@pytest.mark.parametrize(("after_all", "done"), [(False, [150, 250, 200]), (True, [270, 220, 170])])
def test_of_waiting_gradients_the_latest_is_updated_first(after_all, done):
    updates = Updates(rate=2)
    arrivals = {"last": 100, "middle": 110, "first": 120}
    updates.schedule(dict.fromkeys(arrivals, 100), arrivals, 130, after_all)
    assert [updates.done_at([name]) for name in arrivals] == done
    assert updates.done_at(["x", mask_name("first")]) == done[-1]


def test_the_default_link_is_the_published_one():
    link = ClusterSettings().link(8)
    assert link.rate == pytest.approx(1.2e12 / 32 / 1.1e9)
    assert (link.latency, link.quantum) == (5499, 1833)
    assert [ClusterSettings(count).levels for count in (1, 2, 4, 5, 2048)] == [0, 1, 1, 2, 6]


def test_variables_choose_the_settings(monkeypatch):
    for variable, text in zip(VARIABLES, ["wse3", "8X4", "2.5", "2", "0", "1e3", " "], strict=True):
        monkeypatch.setenv(variable, text)
    settings = ClusterSettings.from_environment(4)
    assert settings == ClusterSettings(4, WSE3, (8, 4), 2.5, 2, 0, 1000)
    assert settings.hertz == 1.4e9


@pytest.mark.parametrize(
    ("variable", "text", "message"),
    [
        ("WAFERLAB_ARCH", "wormhole", ": "),
        ("WAFERLAB_MESH", "8", ": write it as WIDTHxHEIGHT"),
        ("WAFERLAB_MESH", "0x4", ": each side must be 1 to 2048"),
        ("WAFERLAB_LINK_GBPS", "fast", " must be a number from 0.1 to 1,000,000,000, not 'fast'"),
        ("WAFERLAB_LATENCY_US", "nan", " must be a number"),
        ("WAFERLAB_UPDATE_GB_PER_SECOND", "0", " must be a number"),
    ],
)
def test_a_bad_variable_is_named(variable, text, message, monkeypatch):
    monkeypatch.setenv(variable, text)
    with pytest.raises(InputError, match=re.escape(variable + message)):
        ClusterSettings.from_environment()


@pytest.mark.parametrize("given", [{"wafers": 0}, {"wafers": 2049}, {"mesh": 4}, {"arch": "wse2"}])
def test_bad_settings_are_refused(given):
    with pytest.raises(InputError, match=f"{next(iter(given))} must be"):
        ClusterSettings(**given)
