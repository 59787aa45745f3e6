"""What tells a supernova from junk on its first night."""

from alembic import op

revision = "0016"
down_revision = "0015"

_FACTS = (
    *(f"nearest_{band}_mag" for band in "gri"),
    *(f"template_{band}_njy" for band in "ugrizy"),
    *("extendedness", "motion_arcsec", "asteroid_arcsec"),
)


def upgrade() -> None:
    op.execute(f"ALTER TABLE objects {', '.join(f'ADD {name} float8' for name in _FACTS)}")
