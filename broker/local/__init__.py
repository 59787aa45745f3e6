"""A private Postgres and Kafka on loopback, and sample data, for the demo and the tests."""
