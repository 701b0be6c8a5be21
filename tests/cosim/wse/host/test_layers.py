"""A copy goes one way down: no module is entered again while a call of its own is under way."""

import sys
from itertools import groupby

import numpy as np
import pytest

from tests.cosim.wse.host.timing import mesh
from tests.cosim.wse.sdk.projects import build, started
from waferlab.cosim import Device

PACKAGE = "waferlab.cosim.wse."
CODE = "var words = @zeros([4]u32); var data: [*]u32 = &words; comptime { @export_symbol(data); }"


def call_chains(action):
    """Each chain of modules that `action` has on the stack at some time."""
    chains = set()

    def note(frame, event, _):
        names = []
        while frame and event == "call":
            names.insert(0, frame.f_globals["__name__"])
            frame = frame.f_back
        own = (each.removeprefix(PACKAGE) for each in names if each.startswith(PACKAGE))
        chains.add(tuple(name for name, _ in groupby(own)))

    sys.setprofile(note)
    try:
        action()
    finally:
        sys.setprofile(None)
    return chains


def reentries(chains):
    return {each for each in chains if len(set(each)) < len(each)}


@pytest.mark.parametrize(
    ("back_door", "timed", "way"),
    [
        (True, True, ("link.backdoor",)),
        (False, True, ("link.frontdoor", "link.link", "link.channels")),
        (False, False, ("link.host_ports", "link.link", "link.channels")),
    ],
)
def test_a_device_copies_down_the_layers(back_door, timed, way):
    with Device(mesh(3, 2), back_door=back_door) as device:
        for copy in (
            lambda: device.write("v", np.ones((2, 3, 5), "u1"), timed=timed),
            lambda: device.read("v", "u1", 5, timed=timed),
        ):
            device.launch("stamp", wait=False)
            chains = call_chains(copy)
            assert ("device", "host.host", "host.copies", *way, "backends.tiled.backend") in chains
            assert not reentries(chains)


def test_a_memcpy_goes_down_the_layers(tmp_path, monkeypatch):
    monkeypatch.setenv("WAFERLAB_BACKEND", "tiled")
    monkeypatch.chdir(tmp_path)
    runner = started(build(tmp_path, CODE, '@export_name("data", [*]u32, true);'))
    words = np.ones(4, np.uint32)
    for copy in (
        lambda: runner.memcpy_h2d(0, words, 0, 0, 1, 1, 4),
        lambda: runner.memcpy_d2h(words, 0, 0, 0, 1, 1, 4),
    ):
        chains = call_chains(copy)
        assert ("sdk.runtime", "sdk.commands", "device", "host.host", "host.copies") in chains
        assert not reentries(chains)
    runner.stop()
