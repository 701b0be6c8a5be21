"""The commands of kernels/functions.s that are more than one tensor instruction."""

from typing import NamedTuple


class Routine(NamedTuple):
    """Its cycles are measured on the RTL."""

    scratch: int  # strips
    cycles: int  # for each call
    each: tuple[float, float]  # cycles for each element, on generations 2 and 3


ROUTINES = {
    "relu": Routine(2, 0, (0, 0)),
    "maximum": Routine(3, 0, (0, 0)),
    "negative": Routine(2, 0, (0, 0)),
    "where": Routine(2, 0, (0, 0)),
    "divide_by": Routine(2, 0, (0, 0)),
    "exp": Routine(3, 0, (0, 0)),
    "sigmoid": Routine(4, 0, (0, 0)),
    "tanh": Routine(4, 0, (0, 0)),
    "erf": Routine(3, 0, (0, 0)),
    "log": Routine(3, 0, (0, 0)),
    "sin": Routine(3, 0, (0, 0)),
    "cos": Routine(3, 0, (0, 0)),
    "divide": Routine(0, 0, (0, 0)),
    "sqrt": Routine(0, 0, (0, 0)),
    "equal": Routine(0, 0, (0, 0)),
    "floor": Routine(0, 0, (0, 0)),
    "hash": Routine(0, 0, (0, 0)),
}
