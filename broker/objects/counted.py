"""The names under which the database counts what became of alerts, points and objects."""

ANSWERED, DEAD_LETTERS, DROPPED_POINTS = "alerts:answered", "alerts:dead_letter", "points:dropped"
CUT_POINTS = "points:cut"  # the oldest of an object that passed its limit
EXPIRED = "kafka:expired"  # deleted there before they were read
NOT_CLASSIFIED = "not classified"


def skipped(reason: str) -> str:
    return f"alerts:skipped_{reason}"


def of_class(top_class: str | None) -> str:
    return f"objects:{top_class or NOT_CLASSIFIED}"
