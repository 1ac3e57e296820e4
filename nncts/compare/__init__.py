"""Tolerances, and outputs against expected values."""
