"""From stored objects to a night at a telescope."""
