"""Measures <math> against numpy's float64.

Run it for the figures of docs/reference/libraries.md.
"""

import ml_dtypes
import numpy as np

from tests.firmware.csl.support import compile_pe
from waferlab.cosim import Device

DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
BATCH = 2048

REFERENCES = {
    "floor": np.floor,
    "ceil": np.ceil,
    "abs": np.abs,
    "sign": lambda x: np.where(x == 0, x, np.sign(x)),
    "sig": lambda x: 2 * np.frexp(x)[0],
    "sqrt": np.sqrt,
    "inv": lambda x: 1 / x,
    "invsqrt": lambda x: 1 / np.sqrt(x),
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "pow": np.power,
    "fscale": lambda x, y: np.ldexp(x, np.clip(np.nan_to_num(y), -500, 500).astype(int)),
}
SECOND_ARGUMENTS = {"pow": ", y[i]", "fscale": ", @as(i16, y[i])"}


def call(name, kind):
    suffix = "f32" if kind == "f32" else "f16"
    return f"math.{name}_{suffix}(x[i]{SECOND_ARGUMENTS.get(name, '')})"


def calculator(kind):
    prongs = "".join(f"{at} => {call(name, kind)}," for at, name in enumerate(REFERENCES))
    source = f"""
        const math = @import_module("<math>");
        export var x: [{BATCH}]{kind};
        export var y: [{BATCH}]{kind};
        export var job: [2]u16;
        fn main() void {{
          for (@range(u16, job[1])) |i| x[i] = switch (job[0]) {{ {prongs} else => 0.0 }};
          done();
        }}"""
    return Device(compile_pe(source, bf16=kind == "bf16").program, backend="tiled")


def computed(device, name, x, y):
    results, bits = [], f"u{x.itemsize}"
    for start in range(0, len(x), BATCH):
        batch = x[start : start + BATCH]
        device.write("x", batch.view(bits))
        device.write("y", y[start : start + BATCH].view(bits))
        device.write("job", np.uint16([list(REFERENCES).index(name), len(batch)]))
        device.launch("export.main")
        results.append(device.read("x", bits, len(batch)).ravel().view(x.dtype))
    return np.concatenate(results)


@np.errstate(all="ignore")
def errors(name, got, x, y):
    """In units in the last place. A wrong NaN, infinity or sign of zero is an infinite error."""
    arguments = [each.astype(np.float64) for each in (x, y)[: 1 + (name in SECOND_ARGUMENTS)]]
    exact, form = REFERENCES[name](*arguments), ml_dtypes.finfo(x.dtype)
    # Infinity stands for the first number that is too large, so that rounding to it is judged too.
    top = 2.0**form.maxexp
    got, exact = np.clip(got.astype(np.float64), -top, top), np.clip(exact, -top, top)
    size = np.clip(np.abs(exact), float(form.smallest_normal), float(form.max))
    distance = np.abs(got - exact) / np.ldexp(1.0, np.frexp(size)[1] - 1 - form.nmant)
    distance[np.isnan(distance) | (np.signbit(got) != np.signbit(exact))] = np.inf
    return np.where(np.isnan(got) & np.isnan(exact), 0, distance)


@np.errstate(all="ignore")
def samples(name, dtype, count, random):
    """Half are any bits, and half lie where the function is hardest or most used."""
    form, half = ml_dtypes.finfo(dtype), count // 2
    x, y = (np.frombuffer(random.bytes(count * form.bits // 8), dtype).copy() for _ in "xy")
    lowest, highest = (form.minexp - form.nmant) * np.log(2), form.maxexp * np.log(2)
    ranges = {"exp": (lowest, highest), "log": (0.5, 2), "pow": (0.5, 2), "tanh": (-2, 2)}
    x[:half] = random.uniform(*ranges.get(name, (-10, 10)), half)
    if name == "pow":
        y[:] = random.uniform(lowest, highest, count) / np.log(np.abs(x.astype(np.float64)))
    if name == "fscale":
        y[:] = random.integers(-2 * form.maxexp - form.nmant, 2 * form.maxexp, count)
    return x, y


def largest_errors(kind):
    """On the RTL. A function of one 16-bit argument is given every value."""
    random, dtype = np.random.default_rng(0), DTYPES[kind]
    with calculator(kind) as device:
        for name in REFERENCES:
            x, y = samples(name, dtype, 1 << (17 if kind == "f32" else 16), random)
            if kind != "f32" and name not in SECOND_ARGUMENTS:
                x = np.arange(1 << 16, dtype=np.uint16).view(dtype)
            before = device.cycles
            worst = errors(name, computed(device, name, x, y), x, y).max()
            yield name, worst, (device.cycles - before) / len(x)


if __name__ == "__main__":
    for kind in DTYPES:
        for name, worst, cycles in largest_errors(kind):
            print(f"{kind:5} {name:8} {worst:.4f} ulp {cycles:4.0f} cycles", flush=True)
