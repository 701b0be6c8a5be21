"""The options that only the WSE's `Device` has."""

from dataclasses import dataclass, field

from waferlab.cosim.run.options import RunOptions, about
from waferlab.firmware.wse.host_io import HostIo
from waferlab.firmware.wse.repair import Repair


@dataclass(frozen=True, kw_only=True)
class DeviceOptions(RunOptions):
    repair: Repair | None = field(
        default=None,
        metadata=about(
            "Run a mesh with spare columns, whose dead tiles drive noise. This selects cocotb.",
            backends=("cocotb",),
        ),
    )
    host_io: HostIo | None = field(
        default=None,
        metadata=about(
            "The I/O channels that the rows share, and their buffers. "
            "By default each row has a channel of its own."
        ),
    )
