"""Learning as a job; events' sources; and words' ids, channels, confirmations and surfaces."""

import uuid
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    added: list[tuple[str, str, Any, Any]] = [
        ("events", "source", sa.Text, ""),
        ("events", "passing", sa.Boolean, sa.false()),
        ("words", "uid", sa.Text, ""),
        ("words", "colour", sa.Boolean, sa.false()),
        ("words", "confirmed", sa.Boolean, sa.false()),
        ("words", "surface", sa.LargeBinary, ""),
    ]
    for table, name, kind, default in added:
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))
    words = sa.table(
        "words", sa.column("id"), sa.column("uid"), sa.column("surface", sa.LargeBinary)
    )
    for row in op.get_bind().scalars(sa.select(words.c.id)).all():
        query = words.update().filter_by(id=row).values(uid=uuid.uuid4().hex, surface=b"")
        op.get_bind().execute(query)
    # Rebuilding the table, as a batch operation would in SQLite, would delete all that it owns.
    op.execute("ALTER TABLE lexicons DROP COLUMN learned_events")
    owner = sa.ForeignKey("lexicons.id", ondelete="CASCADE")
    columns = {
        "asked": sa.Integer,
        "answered": sa.Integer,
        "method": sa.Text,
        "stage": sa.Text,
        "fraction": sa.Double,
        "failed": sa.Boolean,
        "message": sa.Text,
    }
    op.create_table(
        "jobs",
        sa.Column("lexicon_id", sa.Integer, owner, primary_key=True),
        *(sa.Column(name, kind, nullable=False) for name, kind in columns.items()),
    )
