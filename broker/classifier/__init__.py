"""Light curves in, class probabilities out. Knows nothing of Kafka or SQL."""
