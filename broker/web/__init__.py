"""The read-only HTTP API and web pages."""
