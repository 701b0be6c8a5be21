"""The built-in kernels. Each is a host in Python, with its Metalium kernels in `device/`."""
