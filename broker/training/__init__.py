"""Data sets, networks and metrics. Needs the `train` extra."""
