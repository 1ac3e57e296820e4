"""What computes native nodes for nncts: each format's own reference, and those that stand in."""
