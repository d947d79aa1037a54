"""Benchmarks: `make benchmark DATA=...`, or `python -m benchmarks --help`."""
