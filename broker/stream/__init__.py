"""The consumer, the publisher and the replay. All Kafka is here."""
