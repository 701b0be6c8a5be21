"""What every run has, on any machine: options, limits, failures, progress and MPI ranks."""
