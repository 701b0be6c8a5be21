"""From any graph to a plan. The passes, in their order:

gradients    splits gradients into the parts that MemoryX sums, and finds their masks
survey       finds where each tensor would best lie, with `sides`, `products` and `reductions`
ordering     says which node is computed when
lowering     makes the steps, with `matrices`
recomputing  lets the backward pass make large tensors again, if memory is short
scheduling   orders the steps and fuses them
fitting      gives addresses, with `memory`, and chooses a mesh

`modes` has the arithmetic of sizes and strides that they share.
"""

from waferlab.firmware.wse.streaming.planner.fitting import DoesNotFit, choose_plan, plan

__all__ = ["DoesNotFit", "choose_plan", "plan"]
