"""Conformance tests for neural-network operators. The public API is `nncts.api`."""

__version__ = "0.2.0"
