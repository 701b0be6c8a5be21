"""A cluster that is only the graph's numpy reference, for the tests of what lies above it."""

from waferlab.cosim.wse.cluster.cluster import Results
from waferlab.firmware.graph.nodes import Input
from waferlab.firmware.graph.reference import evaluate


class ReferenceCluster:
    seconds = None

    def __init__(self, settings, options=None):
        self.graphs, self.inputs, self.updates, self.losses = [], [], [], []

    def compile(self, graph):
        self.graphs.append(graph)
        return graph

    def run(self, graph, inputs):
        self.inputs.append({name: each.copy() for name, each in inputs.items()})
        known = {each: inputs[each.name] for each in graph.nodes() if isinstance(each, Input)}

        def values(nodes):
            arrays = evaluate(nodes.values(), known)
            return {name: each.copy() for name, each in zip(nodes, arrays, strict=True)}

        return Results(values(graph.outputs), values(graph.gradients))

    def update(self, bytes_by_weight, after_all):
        self.updates.append((bytes_by_weight, after_all))

    def note_loss(self, value):
        self.losses.append(value)

    def close(self):
        pass
