"""Asserts that must remember something."""

from amaranth import Elaboratable


class Checker(Elaboratable):
    """A submodule that drives nothing, and holds only `Assert`s and the registers that they need.

    Synthesis and the tiled engine leave it out whole. An `Assert` that is a plain expression needs
    no checker, and stands beside the logic that it guards.
    """
