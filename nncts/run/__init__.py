"""Selection, modes and worker processes."""
