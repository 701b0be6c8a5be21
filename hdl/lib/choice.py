"""A multiplexer whose choice is known a cycle before its data."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value

from waferlab.hdl.lib.logic import any_of, named

Offer = tuple[Value, Value]  # whether it is chosen, and the value


def chosen_earlier(m: Module, name: str, offers: Sequence[Offer], *, when: Value) -> Signal:
    """The value that was chosen in the latest cycle of `when`, or zero if none was.

    Four values take two LUTs a bit, where a tree takes three. The first LUT passes one of two
    values, or else a constant, by which the second chooses between the other two.
    """

    def kept(label: str, *flags: Value) -> Signal:
        register = Signal(len(flags), name=f"{name}_{label}", reset_less=True)
        with m.If(when):
            m.d.sync += register.eq(Cat(flags))
        return register

    terms = []
    for at in range(0, len(offers), 4):
        flags, values = zip(*offers[at : at + 4], strict=True)
        if len(flags) < 4:
            terms += map(Mux, kept(f"choice{at}", *flags), values, [0] * len(values))
            continue
        code = kept(f"code{at}", flags[0] | flags[3], flags[1] | flags[3], flags[2] | flags[3])
        ones = (1 << len(values[0])) - 1
        first = Mux(code[0], Mux(code[1], ones, values[0]), Mux(code[1], values[1], 0))
        first = named(m, f"{name}_first{at}", first)
        terms.append(Mux(code[2], first & values[3] | ~first & values[2], first))
    return named(m, name, any_of(terms))
