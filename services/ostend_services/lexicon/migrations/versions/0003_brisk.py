"""A taught word's second template, for fast speech. Each gets one when it is next used."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("words", sa.Column("brisk", sa.LargeBinary))
    op.add_column("words", sa.Column("brisk_radius", sa.Double))
    op.execute("UPDATE words SET ceiling = NULL WHERE taught")
