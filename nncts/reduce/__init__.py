"""Finds the smallest graph that fails as a case does."""
