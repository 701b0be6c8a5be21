"""The host API of Cerebras's SDK, over `Device`. `cs_python` offers it as `cerebras.sdk`."""
