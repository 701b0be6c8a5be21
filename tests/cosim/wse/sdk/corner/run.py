"""Runs the program that `cslc layout.csl --arch tiny` leaves in `out`, and prints y's bits."""

import numpy as np
from cerebras.sdk.runtime.sdkruntimepybind import MemcpyDataType, MemcpyOrder, SdkRuntime

COPY = {
    "streaming": False,
    "nonblock": False,
    "data_type": MemcpyDataType.MEMCPY_32BIT,
    "order": MemcpyOrder.ROW_MAJOR,
}
ASKS, ANSWERS = (0, 0, 1, 1), (1, 1, 1, 1)  # x, y, width and height
N = 3

random = np.random.default_rng(20)
columns, x = random.standard_normal((N, N), np.float32), random.standard_normal(N, np.float32)
y = np.zeros(N, np.float32)

runtime = SdkRuntime("out")
runtime.load()
runtime.run()
runtime.memcpy_h2d(runtime.get_id("A"), columns.ravel(), *ANSWERS, N * N, **COPY)
runtime.memcpy_h2d(runtime.get_id("x"), x, *ASKS, N, **COPY)
runtime.launch("run", nonblock=False)
runtime.memcpy_d2h(y, runtime.get_id("y"), *ASKS, N, **COPY)
runtime.stop()

total, squares = np.zeros(N, np.float32), np.float32(0)
for column, element in zip(columns, x, strict=True):
    total = np.float32(total + np.float64(column) * element)  # the product is not rounded
    squares += element * element
np.testing.assert_array_equal(y, total / squares)
print(*(f"{bits:08x}" for bits in y.view(np.uint32)))
