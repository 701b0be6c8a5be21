"""`cerebras.pytorch.optim`: the optimizers and schedulers that MemoryX runs."""

from waferlab.cosim.wse.cstorch.optim import lr_scheduler, scheduler
from waferlab.cosim.wse.cstorch.optim.adam import Adam, Adamax, AdamW, Lamb
from waferlab.cosim.wse.cstorch.optim.descent import SGD, Adadelta, Adagrad, Lion, RMSprop
from waferlab.cosim.wse.cstorch.optim.optimizer import Optimizer

__all__ = [
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Lamb",
    "Lion",
    "Optimizer",
    "RMSprop",
    "lr_scheduler",
    "scheduler",
]
