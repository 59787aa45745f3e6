from contextlib import closing

import sqlalchemy as sa
from alembic import command, config

from broker.base import resources
from broker.store import migrate
from broker.store.database import Database

BLANKED = """
    INSERT INTO objects (id, survey, object_id, other_ids, team_type) VALUES
        (1, 'rubin', 'a', '{ztf:b}', 'SN IIn'), (2, 'ztf', 'b', '{rubin:a}', 'SN IIn'),
        (3, 'ztf', 'c', '{}', 'CV');
    INSERT INTO remarks (object, type, redshift, author, undone_at) VALUES
        (1, 'SN II', 0.1, 'ann', NULL), (1, 'SN II', 0.2, 'ann', NULL),
        (1, 'SN II', 0.3, 'ann', now()), (2, 'SN IIn', NULL, 'bo', NULL),
        (3, 'CV', NULL, 'bo', NULL)
"""


def test_the_upgrade_brings_back_a_redshift_that_a_later_type_blanked(postgres):
    with closing(Database(postgres.new_database())) as database:
        with database.writing() as connection:
            alembic = config.Config(attributes={"connection": connection})
            alembic.set_main_option("script_location", str(resources.MIGRATIONS))
            command.upgrade(alembic, "0013")
            connection.execute(sa.text(BLANKED))
        migrate.upgrade(database)
        with database.reading() as connection:
            rows = connection.execute(sa.text("SELECT object_id, team_redshift FROM objects"))
            assert dict(rows.all()) == {"a": 0.2, "b": 0.2, "c": None}
