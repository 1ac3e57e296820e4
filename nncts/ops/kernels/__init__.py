"""Declarations and reference kernels, by family. Each family lists its own in `OPERATIONS`."""
