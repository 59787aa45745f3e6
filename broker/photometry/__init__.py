"""Light curves, bands, units and the readers of photometry tables."""
