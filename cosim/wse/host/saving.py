"""A run as it was in some cycle: the mesh, and all that the host knew."""

import copy
from typing import NamedTuple

from waferlab.cosim.wse.backend import Rewinds
from waferlab.cosim.wse.host.host import Host
from waferlab.firmware.errors import InputError


class SavedRun(NamedTuple):
    """What `Device.save` gives. It lives in memory, and only its own device can restore it."""

    host: Host
    mesh: object


def save(host: Host) -> SavedRun:
    if not isinstance(host.backend, Rewinds):
        raise InputError("only the tiled back end can save a run")
    return SavedRun(_copied(host), host.backend.save())


def restored(host: Host, saved: SavedRun) -> Host:
    """Rewinds the mesh, and returns the host that goes with it."""
    if not (isinstance(saved, SavedRun) and saved.host.backend is host.backend):
        raise InputError("that is not a run which this device has saved")
    assert isinstance(host.backend, Rewinds)
    host.backend.restore(saved.mesh)
    earlier = _copied(saved.host)
    earlier.watcher = host.watcher
    return earlier


def _copied(host: Host) -> Host:
    return copy.deepcopy(host, {id(each): each for each in host.surroundings})
