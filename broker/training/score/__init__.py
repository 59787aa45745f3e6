"""Metrics, and the tables and plots of them."""
