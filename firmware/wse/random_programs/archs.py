"""Random legal tiles."""

from waferlab.firmware.dice import Dice
from waferlab.firmware.preset_file import RANDOM_PREFIX
from waferlab.firmware.wse.arch import MAX_SRAM_BYTES, Arch
from waferlab.firmware.wse.features import Feature

# Dealt out in turn, so that any five tiles in a row have every one of these corners.
_CORNERS: tuple[dict[str, object], ...] = (
    {"microthreads": 1, "cache_bytes": 0, "lanes": 2, "banks": 16},
    {"input_queues": (1, 1, 1), "output_queues": (1, 1), "filters": 0, "unbound_depth": 1},
    {"lanes": 16, "banks": 2, "fifos": 1, "sram_bytes": MAX_SRAM_BYTES},
    {"colors": 32, "microthreads": 15, "fifos": 8, "filters": 8, "lanes": 4},
    {"colors": 6, "input_queues": (16,), "output_queues": (3,), "dsrs": (1, 2, 1)},
)

FIRST_PARTIAL = 6  # the tiles before it leave nothing out but what their corners do
_NO_FLOATS = dict.fromkeys(("f32", "f16", "bf16"), False)
# Awkward choices, which are dealt out in turn too. The first is of generation 2.
_MIXES: tuple[dict[str, bool], ...] = (
    _NO_FLOATS | {"bf16": True, "conversions": True},
    _NO_FLOATS | {"integer_ops": True},
    {"divide": True, "multiply": False, "f32": True, "scalar_fpu": True, "f16": False},
    {"teardown": True, "switches": False, "filters": True},
    {"fifos": True, "saving": False},
    {"divide": False, "f32": True, "scalar_fpu": True, "f16": True},
    _NO_FLOATS | {"integer_ops": False, "bit_ops": False},
    {"messages": True, "curves": True, "f32": True},
    {"switches": True, "teardown": False, "f16": True, "bf16": True, "f32": True},
    {"saving": True, "fifos": False, "filters": True, "indexing": False},
)


def random_arch(number: int) -> Arch:
    """The tile that `--arch random:N` names."""
    dice = Dice(f"arch {number}")

    def depths() -> tuple[int, ...]:
        count = dice.pick(2, 3, 5, 8, dice.randint(1, 16))
        return tuple(dice.pick(1, 2, 3, 4, dice.randint(1, 16)) for _ in range(count))

    fields: dict[str, object] = {
        "name": f"{RANDOM_PREFIX}{number}",
        "generation": 2 + number % 2,
        "colors": dice.randint(7, 20),
        "router_depth": dice.pick(2, 2, 3, dice.randint(2, 8)),
        "input_queues": depths(),
        "unbound_depth": dice.pick(0, 1, 2, 3),
        "output_queues": depths(),
        "microthreads": dice.randint(2, 7),
        "lanes": dice.pick(2, 4, 8),
        "dsrs": tuple(dice.randint(2, 16) for _ in range(3)),
        "sram_bytes": 256 * dice.randint(24, 160),
        "banks": dice.pick(2, 4, 8, 16),
        "cache_bytes": dice.pick(0, 64, 128, 256, 512, 1024, 2048),
        "filters": dice.randint(1, 4),
        "fifos": dice.randint(1, 5),
    }
    if number >= FIRST_PARTIAL:
        for feature, has in _features(number).items():
            if not (has and feature.is_counted):
                fields[feature.key] = 0 if feature.is_counted else has
    return Arch(**fields | _CORNERS[number % len(_CORNERS)])  # type: ignore[arg-type]


def _features(number: int) -> dict[Feature, bool]:
    """In each round of the mixes, a feature is dealt on and off to both generations."""
    rounds, turn = divmod(number - FIRST_PARTIAL, len(_MIXES))
    features = {}
    for feature in Feature:
        dice = Dice(f"{feature.key} {rounds} {turn % 2}")
        hand = [True, True, False, False, dice.chance(0.5)]
        dice.shuffle(hand)
        features[feature] = _MIXES[turn].get(feature.key, hand[turn // 2])
    features[Feature.SCALAR_FPU] &= features[Feature.F32]
    return features
