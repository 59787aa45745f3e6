"""Errors that the user can put right."""


class FluxbrokerError(Exception):
    """Its message names the cause and is safe to print: it never holds a secret."""


class Outage(FluxbrokerError):
    """A service is away, or refuses for now. A running worker waits, and tries the same again."""
