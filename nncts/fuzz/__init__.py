"""Random cases, and the shrinking of those that fail."""
