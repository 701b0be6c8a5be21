"""The options of a Sunway `Device`."""

from dataclasses import dataclass, field

from waferlab.cosim.run.options import RECORDINGS, RunOptions

_SUPPORTED = ("backend", "lockstep", "threads", "lanes", "sleep", "seed", "max_cycles", "tile")


@dataclass(frozen=True, kw_only=True)
class Options(RunOptions):
    """Real programs run for many millions of cycles, so by default a run has no limit."""

    max_cycles: int | None = field(
        default=None, metadata=RunOptions.__dataclass_fields__["max_cycles"].metadata
    )

    def __post_init__(self) -> None:
        self.refuse_all_but("the Sunway machine", *_SUPPORTED, *RECORDINGS, "pes", "window")
        super().__post_init__()
