"""Benchmarks. Each compares within one run."""
