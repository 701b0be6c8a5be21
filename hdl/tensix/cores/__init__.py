"""A worker's cores, and the units that carry out the instructions which they add to RV32IM."""
