"""The labelled sets, and their splits."""
