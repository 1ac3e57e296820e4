"""Outcomes, stored runs, baselines, diffs and diagnosis."""
