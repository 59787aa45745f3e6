"""How topics are named in settings."""

import re


def names_topic(pattern: str, topic: str) -> bool:
    """A pattern starts with ^. Anything else is one topic's name."""
    return bool(re.match(pattern, topic)) if pattern.startswith("^") else pattern == topic
