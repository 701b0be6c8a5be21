"""`cerebras.pytorch.sparse.utils`: what a script's own algorithm or schedule builds on."""

from waferlab.cosim.wse.cstorch.sparse.masks import (
    InputGroupScoreShaper,
    OutputGroupScoreShaper,
    ScoreFlattener,
    ScoreShaper,
    make_mask_drop_minimum,
    make_mask_grow_maximum,
    make_mask_topk_sparsity,
)
from waferlab.cosim.wse.cstorch.sparse.schedules import (
    Constant,
    Cosine,
    Cycling,
    Exp,
    FreqSchedule,
    HyperParameterSchedule,
    Lambda,
    Linear,
    ListSchedule,
    Power,
    UpdateSchedule,
    make_hyperparam_schedule,
    make_update_schedule,
)

__all__ = [
    "Constant",
    "Cosine",
    "Cycling",
    "Exp",
    "FreqSchedule",
    "HyperParameterSchedule",
    "InputGroupScoreShaper",
    "Lambda",
    "Linear",
    "ListSchedule",
    "OutputGroupScoreShaper",
    "Power",
    "ScoreFlattener",
    "ScoreShaper",
    "UpdateSchedule",
    "make_hyperparam_schedule",
    "make_mask_drop_minimum",
    "make_mask_grow_maximum",
    "make_mask_topk_sparsity",
    "make_update_schedule",
]
