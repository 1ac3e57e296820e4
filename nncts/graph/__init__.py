"""Immutable operands, operations, models and cases."""
