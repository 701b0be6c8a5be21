"""The commands of kernels/functions.s that are more than one tensor instruction."""

from typing import NamedTuple


class Routine(NamedTuple):
    """Its cycles are measured on the RTL, and test_apply.py checks them."""

    scratch: int  # the strips that it needs
    cycles: int  # for each call
    each: tuple[float, float]  # cycles for each element, on generations 2 and 3


ROUTINES = {
    "relu": Routine(2, 25, (4, 2.75)),
    "maximum": Routine(3, 33, (5.5, 3.4)),
    "negative": Routine(2, 22, (2.5, 2.25)),
    "where": Routine(2, 32, (5.5, 3.75)),
    "divide_by": Routine(2, 31, (5.75, 4)),
    "exp": Routine(3, 89, (19.5, 16.5)),
    "sigmoid": Routine(4, 130, (34.5, 28.5)),
    "tanh": Routine(4, 140, (36.5, 30.5)),
    "erf": Routine(3, 160, (35.5, 30)),
    "log": Routine(3, 116, (29, 25)),
    "sin": Routine(3, 60, (43.5, 42)),
    "cos": Routine(3, 60, (47, 45.5)),
    "divide": Routine(0, 10, (36.8, 36.8)),
    "sqrt": Routine(0, 10, (35.1, 35.1)),
    "equal": Routine(0, 11, (11.3, 11.3)),
    "floor": Routine(0, 10, (13.1, 13.1)),
    "hash": Routine(0, 16, (19.3, 19.3)),
}
