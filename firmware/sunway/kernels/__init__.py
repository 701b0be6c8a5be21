"""The built-in kernels. Each is a host in Python, with its Athread C in `device/`."""
