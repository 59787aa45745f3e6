"""Commands for the messages that wait to be published."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from broker.base.errors import FluxbrokerError
from broker.cli.options import DATABASE, KAFKA, print_table, with_settings

if TYPE_CHECKING:
    from broker.service.settings import Settings
    from broker.store.database import Database
    from broker.store.refused import Refusal

COUNT_SECONDS = 3_600.0  # months of messages may be waiting

app = Typer(
    help="Messages that wait, because their topic refuses them or there is no output cluster.",
    no_args_is_help=True,
)


def _waiting(database: "Database") -> dict[str, "Refusal"]:
    from broker.store import outbox

    with database.reading(COUNT_SECONDS) as connection:
        return outbox.waiting(connection)


@app.command("list")
@with_settings(*DATABASE)
def list_topics(settings: "Settings") -> None:
    """List the topics, each with how many wait, and why."""
    import pandas as pd

    from broker.service.connect import open_database

    with closing(open_database(settings)) as database:
        rows = [(settings.topic_of(t), r.n, r.cause) for t, r in _waiting(database).items()]
    print_table(pd.DataFrame(rows, columns=["topic", "waiting", "cause"]), "Nothing is refused.")


@app.command()
@with_settings(*DATABASE, *KAFKA, "output_kafka")
def retry(settings: "Settings") -> None:
    """Send them now. A running worker also tries, every 10 s."""
    from broker.service.connect import open_database
    from broker.store import outbox, refused
    from broker.stream.consume import sender

    with closing(open_database(settings)) as database:
        if (send := sender(settings)) is None:
            raise FluxbrokerError("say where to send them, with the setting output_kafka")
        sent = sum(outbox.retry(database, send, topic) for topic in _waiting(database))
        sent += outbox.publish(database, send)
        with database.reading() as connection:
            left = refused.by_topic(connection)
    print(f"Sent {sent:,}.")
    for refusal in left.values():
        print(f"{refusal.n:,} still wait: {refusal.cause}")
    raise Exit(int(bool(left)))


@app.command()
@with_settings(*DATABASE)
def drop(
    settings: "Settings",
    topic: Annotated[str, Argument(help="As `refused list` names it.")],
    oldest: Annotated[int | None, Option(min=1, help="Only this many. Default: all.")] = None,
) -> None:
    """Give up on a topic's. The answers stay in the database."""
    from broker.service.connect import open_database
    from broker.store import outbox

    with closing(open_database(settings)) as database:
        stored_as = {settings.topic_of(name): name for name in _waiting(database)}
        if topic not in stored_as:
            raise FluxbrokerError(f"nothing waits for {topic}: see `fluxbroker refused list`")
        print(f"Dropped {outbox.drop(database, stored_as[topic], oldest):,}.")
