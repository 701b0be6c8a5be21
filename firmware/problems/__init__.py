"""What the kernels of every machine share: shapes, rounding, and the problems that all solve."""
