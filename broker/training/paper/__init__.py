"""The paper's own models and experiments."""
