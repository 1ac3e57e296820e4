"""Model files and test folders as suites: their inputs, their values, and their cases."""
