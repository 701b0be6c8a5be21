"""Following a node's elements back through views, concatenations and casts, which move none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from waferlab.firmware.graph.nodes import Concat, Function, Map, Node, View, row_major
from waferlab.firmware.grid import Indices


class Part(NamedTuple):
    """Entry (at[i], j) of a matrix is element `rows[i] + columns[j]` of the node."""

    node: Node
    at: Indices
    rows: Indices
    columns: Indices


def trace_back(node: Node, elements: Indices, sources: Sequence[Node]) -> tuple[Indices, Indices]:
    """For each of those elements, the number of its source and which element of that it is."""
    parts = trace_matrix(node, elements.ravel(), np.zeros(1, np.intp), sources)
    assert parts is not None
    which, found = np.empty((2, elements.size), np.intp)
    for part in parts:
        which[part.at], found[part.at] = sources.index(part.node), part.rows
    return which.reshape(elements.shape), found.reshape(elements.shape)


def trace_matrix(
    node: Node, rows: Indices, columns: Indices, sources: Sequence[Node] = ()
) -> list[Part] | None:
    """Where the elements `rows[i] + columns[j]` come from, without listing them.

    The trail ends at a source, or at a node that is not just a rearrangement. The answer is None
    unless each row has one source, and stays a sum of that kind all the way.
    """
    found, left = [], [Part(node, np.arange(len(rows)), rows, columns)]
    while left:
        part = left.pop()
        node = part.node
        if node in sources:
            found.append(part)
        elif isinstance(node, Map) and node.function is Function.CAST:
            left.append(part._replace(node=node.operands[0]))
        elif not isinstance(node, View | Concat):
            found.append(part)
        elif (earlier := _operands(node, part)) is None:
            return None
        else:
            left += earlier
    return found


def _operands(node: View | Concat, part: Part) -> list[Part] | None:
    shape, least = node.shape or (1,), part.columns.min()
    rows = np.stack(np.unravel_index(part.rows + least, shape), axis=1)
    columns = np.stack(np.unravel_index(part.columns - least, shape), axis=1)
    if (rows.max(0) + columns.max(0) >= shape).any():  # a sum would carry into the next axis
        return None
    if isinstance(node, View):
        strides = np.array(node.strides or (0,))
        return [Part(node.operands[0], part.at, rows @ strides + node.offset, columns @ strides)]
    parts, start, reach = [], 0, columns[:, node.axis].max()
    for operand in node.operands:
        along, strides = rows[:, node.axis] - start, np.array(row_major(operand.shape))
        if (own := (along >= 0) & (along + reach < operand.shape[node.axis])).any():
            first = rows[own] @ strides - start * strides[node.axis]
            parts.append(Part(operand, part.at[own], first, columns @ strides))
        start += operand.shape[node.axis]
    return parts if sum(len(each.at) for each in parts) == len(rows) else None
