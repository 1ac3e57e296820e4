"""Model files as graphs of native nodes, read and written back without translation."""
