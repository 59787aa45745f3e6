"""The settings, and the use cases: ingest, revise and query."""
