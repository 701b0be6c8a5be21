"""Gives each PE the numbers 1 to 8, launches main, and prints what they then hold."""

import numpy as np
from cerebras.sdk.runtime.sdkruntimepybind import MemcpyDataType, MemcpyOrder, SdkRuntime

COPY = {"streaming": False, "nonblock": False}
COPY |= {"data_type": MemcpyDataType.MEMCPY_32BIT, "order": MemcpyOrder.ROW_MAJOR}

numbers = np.tile(np.arange(1, 9, dtype=np.float32), 2)
runtime = SdkRuntime("out")
runtime.load()
runtime.run()
runtime.memcpy_h2d(runtime.get_id("v"), numbers, 0, 0, 2, 1, 8, **COPY)
runtime.launch("main", nonblock=False)
runtime.memcpy_d2h(numbers, runtime.get_id("v"), 0, 0, 2, 1, 8, **COPY)
runtime.stop()
print(numbers.reshape(2, 8))
