"""Drivers with one bug each, which measure a test suite. See docs/suite-strength.md."""
