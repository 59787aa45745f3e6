"""Postgres: tables, ingest and queries. All SQL is here."""
