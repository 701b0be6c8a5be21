"""The cluster that a script asks for. One process feeds it, so there are no workers to number."""

from collections.abc import Sequence
from dataclasses import dataclass

from waferlab.cosim.run.values import Count


@dataclass
class ClusterConfig:
    """Only `num_csx` matters to a simulation. The rest is for a real cluster's scheduler."""

    mgmt_address: str | None = None
    mgmt_namespace: str | None = None
    credentials_path: str | None = None
    num_csx: int = 1
    max_wgt_servers: int = 0
    max_act_per_csx: int = 0
    num_workers_per_csx: int = 1
    cbcore_image: str | None = None
    job_labels: Sequence[str] | None = None
    job_priority: str | None = None
    job_time_sec: int | None = None
    mount_dirs: Sequence[object] | None = None
    python_paths: Sequence[str] | None = None
    automount: bool = True
    mount_all: bool = True
    disable_mount_check: bool = True
    disable_version_check: bool = False
    workflow_id: str | None = None
    notifications: Sequence[object] | None = None

    def __post_init__(self) -> None:
        Count(lowest=1).checked("num_csx", self.num_csx)


def num_tasks() -> int:
    return 1


def num_streamers() -> int:
    return 0


def num_receivers() -> int:
    return 1


def get_ordinal() -> int:
    return 0


def get_streaming_rank() -> int:
    return 0


def is_master_ordinal(local: bool = False) -> bool:
    return True


def is_streamer() -> bool:
    return False


def is_receiver() -> bool:
    return True


def get_streaming_batch_size(effective_batch_size: int, global_rank: int | None = None) -> int:
    """The loader gives the whole batch, which the wafers then divide."""
    return effective_batch_size
