"""Mistakes in specs, and views of cases and operations for those who write them."""
