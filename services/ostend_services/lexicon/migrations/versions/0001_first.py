"""Lexicons, with their recordings, pictures, events and words."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_SOURCE = {
    "digest": sa.LargeBinary,
    "source": sa.Text,
    "offset_seconds": sa.Double,
    "model_id": sa.Text,
    "encoding": sa.LargeBinary,
    "data": sa.LargeBinary,
}
_WORD = {
    "name": sa.Text,
    "labelled": sa.Boolean,
    "taught": sa.Boolean,
    "phones": sa.Text,
    "score": sa.Double,
    "radius": sa.Double,
    "template": sa.LargeBinary,
    "threshold": sa.Double,
    "rejected": sa.Boolean,
    "ceiling": sa.Double,
}


def upgrade() -> None:
    _table(
        "lexicons",
        [],
        {"name": sa.Text, "revision": sa.Text, "learned_events": sa.Integer, "encoder": sa.Text},
        "name",
    )
    _table("recordings", ["lexicon"], _SOURCE, "lexicon_id", "digest")
    _table("pictures", ["lexicon"], _SOURCE, "lexicon_id", "digest")
    event = {"digest": sa.LargeBinary, "observed_at": sa.Double}
    _table("events", ["lexicon", "recording"], event, "lexicon_id", "digest")
    _table("event_pictures", ["event", "picture"], {})
    _table("words", ["lexicon"], _WORD, "lexicon_id", "name")
    _table(
        "examples", ["word", "recording"], {"start_seconds": sa.Double, "end_seconds": sa.Double}
    )
    _table("prototypes", ["word", "picture"], {})
    _table("counterexamples", ["word", "recording"], {})
    _table("backgrounds", ["lexicon", "recording"], {})


def _table(name: str, owners: list[str], columns: dict, *unique: str) -> None:
    links = {f"{owner}_id": sa.ForeignKey(f"{owner}s.id", ondelete="CASCADE") for owner in owners}
    op.create_table(
        name,
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(c, sa.Integer, link, nullable=False, index=True) for c, link in links.items()),
        *(sa.Column(c, kind, nullable=c == "ceiling") for c, kind in columns.items()),
        *([sa.UniqueConstraint(*unique, name=f"{name}_{unique[-1]}")] if unique else []),
        sqlite_autoincrement=name == "lexicons",
    )
