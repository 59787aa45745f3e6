"""From answers to a paper: samples of a stated purity, distances, and explanations."""
