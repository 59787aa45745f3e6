"""How topics are named in settings."""

import re

# Stand-ins for two topics, which whoever publishes fills in. No real topic can have these names.
OUTPUT, DEAD_LETTERS = "<output>", "<dead letters>"


def names_topic(pattern: str, topic: str) -> bool:
    """A pattern starts with ^. Anything else is one topic's name."""
    return bool(re.match(pattern, topic)) if pattern.startswith("^") else pattern == topic
