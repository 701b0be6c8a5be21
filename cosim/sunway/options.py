"""The options of a Sunway `Device`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from waferlab.cosim.run.options import RECORDINGS, AnyPath, RunOptions, about

WRITABLE_VARIABLE = "WAFERLAB_WRITABLE"  # folders, separated as in PATH
_SUPPORTED = ("backend", "lockstep", "threads", "lanes", "sleep", "seed", "max_cycles", "tile")


@dataclass(frozen=True, kw_only=True)
class Options(RunOptions):
    """Real programs run for many millions of cycles, so by default a run has no limit."""

    max_cycles: int | None = field(
        default=None, metadata=RunOptions.__dataclass_fields__["max_cycles"].metadata
    )
    writable: Sequence[AnyPath] = field(
        default=(),
        metadata=about("The folders, beside the working one, that a program may change."),
    )

    def __post_init__(self) -> None:
        self.refuse_all_but(
            "the Sunway machine", *_SUPPORTED, *RECORDINGS, "pes", "window", "writable"
        )
        super().__post_init__()
