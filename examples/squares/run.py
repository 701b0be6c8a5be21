"""Squares twelve numbers, three on each PE."""

import numpy as np
from cerebras.sdk.runtime.sdkruntimepybind import MemcpyDataType, MemcpyOrder, SdkRuntime

COPY = {
    "streaming": False,
    "nonblock": False,
    "data_type": MemcpyDataType.MEMCPY_32BIT,
    "order": MemcpyOrder.ROW_MAJOR,
}
PES = (0, 0, 4, 1)  # x, y, width and height

numbers = np.arange(12, dtype=np.float32)
runtime = SdkRuntime("out")
runtime.load()
runtime.run()
runtime.memcpy_h2d(runtime.get_id("v"), numbers, *PES, 3, **COPY)
runtime.launch("square", nonblock=False)
runtime.memcpy_d2h(numbers, runtime.get_id("v"), *PES, 3, **COPY)
runtime.stop()
print(*numbers.astype(int))
