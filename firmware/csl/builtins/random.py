"""The random generators. The tile runs the active one, and the others' states wait in memory."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.registry import RUN, Call, builtin
from waferlab.firmware.csl.language import places, tile
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.language.operators import binary, select
from waferlab.firmware.csl.types import U16, U32
from waferlab.firmware.csl.values import Value, hidden_global, whole
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.registers import RANDOM, RANDOM_SEED

GENERATORS = 4  # the manual does not say how many
_APART = 0x9E37_79B9  # between their first states, so that they share no long run of bits


def _seed(call: Call) -> None:
    """The tile seeds by position, but on a wafer every PE starts alike."""
    for half in range(2):
        call.unit.setup.registers.setdefault(RANDOM.at(half), RANDOM_SEED >> 16 * half & 0xFFFF)


@builtin("random16", 0, only=RUN, needs=Feature.RANDOM)
def _random16(call: Call) -> Value:
    _seed(call)
    tile.instruction(call.frame, "rand.next")
    return tile.read_register(call.frame, whole(RANDOM.at(1)))


def _state(frame: Frame) -> Value:
    low, high = (
        convert(frame, tile.read_register(frame, whole(RANDOM.at(n))), U32) for n in (0, 1)
    )
    return binary(frame, low, "|", binary(frame, high, "<<", whole(16)))


def _first_state(frame: Frame, number: Value) -> Value:
    apart = binary(frame, convert(frame, number, U32), "*", whole(_APART))
    return binary(frame, apart, "^", whole(RANDOM_SEED))


@builtin("set_active_prng", 1, only=RUN, needs=Feature.RANDOM)
def _set_active_prng(call: Call) -> None:
    frame, hidden = call.frame, call.unit.registers.generators
    chosen = binary(frame, call.coerced(0, U16), "%", whole(GENERATORS))
    if not hidden:
        hidden += [hidden_global(U16), hidden_global(types.array((GENERATORS,), U32))]
    active, states = map(places.place_of_variable, hidden)
    current = _state(frame)
    places.store(frame, places.element(frame, states, places.load(frame, active)), current)
    places.store(frame, active, chosen)
    # Xorshift never reaches 0, so that marks one that has yet to run.
    kept = places.load(frame, places.element(frame, states, chosen))
    state = select(frame, convert(frame, kept, types.BOOL), kept, _first_state(frame, chosen))
    for half in range(2):
        bits = convert(frame, binary(frame, state, ">>", whole(16 * half)), U16)
        tile.write_register(frame, whole(RANDOM.at(half)), bits)
