"""Making an `Apply` step from nodes, and running it beside the reference."""

import numpy as np

from tests.support.streaming import matrix
from waferlab.firmware.graph.builder import Builder
from waferlab.firmware.graph.nodes import DType, Origin, Role
from waferlab.firmware.graph.reference import FUNCTIONS, rounded
from waferlab.firmware.wse.streaming.plan import Apply
from waferlab.firmware.wse.streaming.steps import apply


def applied(mesh, sources, body, results, shape):
    """Gives the cycles, the step, and for each result what the PEs hold and what they should.

    `sources` are pairs of an array and a type. Each array has `shape`, which is that of `matrix`,
    or has 1 for the features or for both the others. `results` are numbers of values.
    """
    free, values = mesh.free, [rounded(*each) for each in sources]
    types = [dtype for _, dtype in sources] + [each.dtype for each in body]
    buffers = tuple(
        mesh.put(_buffer(mesh, value.shape, dtype), value)
        for value, dtype in zip(values, types, strict=False)
    )
    for function, operands, dtype in body:
        taken = [values[each] if isinstance(each, int) else np.float32(each) for each in operands]
        with np.errstate(all="ignore"):
            exact = FUNCTIONS[function](*(np.broadcast_to(e, shape).astype(float) for e in taken))
        values.append(rounded(exact, dtype))
    outputs = tuple((number, _buffer(mesh, shape, types[number])) for number in results)
    step = Apply(origin=Origin(), sources=buffers, body=tuple(body), results=outputs)
    half = DType.BF16 if DType.BF16 in types else DType.F16
    cycles, _ = mesh.run(step, apply.encode(step, mesh.target), half=half)
    mesh.free = free
    held = [mesh.held(buffer, np.broadcast_to(values[n], shape)) for n, buffer in outputs]
    return cycles, step, held


def _buffer(mesh, shape, dtype):
    features, samples, positions = shape
    node = Builder().input("matrix", shape, Role.DATA, dtype)
    layout = matrix(
        features if features > 1 else None, samples if samples * positions > 1 else None, positions
    )
    return mesh.buffer(node, layout)


def ulps(found, expected):
    """How far apart they are. NaN is as far as can be from all but NaN, and so is an infinity."""
    with np.errstate(all="ignore"):
        distance = abs(found.astype(float) - expected) / np.spacing(abs(expected))
    alike = (found == expected) | (np.isnan(found) & np.isnan(expected))
    return np.where(alike, 0, np.nan_to_num(distance, nan=np.inf, posinf=np.inf))
