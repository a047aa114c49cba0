"""The tables as they are after the newest migration. A test holds the two together."""

from pathlib import Path

import sqlalchemy as sa

MIGRATIONS = Path(__file__).with_name("migrations")
HEAD = "0003"

metadata = sa.MetaData()


def _key() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _part_of(table: str) -> sa.Column[int]:
    owner = sa.ForeignKey(f"{table}s.id", ondelete="CASCADE")
    return sa.Column(f"{table}_id", sa.Integer, owner, nullable=False, index=True)


def _required(**types: type[sa.types.TypeEngine]) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _encoded_source(name: str) -> sa.Table:
    """The source comes last, so that reading its encoding does not page through it."""
    return sa.Table(
        name,
        metadata,
        _key(),
        _part_of("lexicon"),
        *_required(digest=sa.LargeBinary, source=sa.Text, offset_seconds=sa.Double),
        *_required(model_id=sa.Text, encoding=sa.LargeBinary, data=sa.LargeBinary),
        sa.UniqueConstraint("lexicon_id", "digest", name=f"{name}_digest"),
    )


lexicons = sa.Table(
    "lexicons",
    metadata,
    _key(),
    *_required(name=sa.Text, revision=sa.Text, encoder=sa.Text),
    sa.UniqueConstraint("name", name="lexicons_name"),
    sqlite_autoincrement=True,  # Work in progress on a deleted lexicon must not land in a new one.
)
recordings = _encoded_source("recordings")
pictures = _encoded_source("pictures")
events = sa.Table(
    "events",
    metadata,
    _key(),
    _part_of("lexicon"),
    _part_of("recording"),
    *_required(digest=sa.LargeBinary, observed_at=sa.Double, source=sa.Text, passing=sa.Boolean),
    sa.UniqueConstraint("lexicon_id", "digest", name="events_digest"),
)
event_pictures = sa.Table(
    "event_pictures", metadata, _key(), _part_of("event"), _part_of("picture")
)
words = sa.Table(
    "words",
    metadata,
    _key(),
    _part_of("lexicon"),
    *_required(name=sa.Text, labelled=sa.Boolean, taught=sa.Boolean, phones=sa.Text),
    *_required(score=sa.Double, radius=sa.Double, template=sa.LargeBinary),
    *_required(threshold=sa.Double, rejected=sa.Boolean),
    sa.Column("ceiling", sa.Double),
    *_required(uid=sa.Text, colour=sa.Boolean, confirmed=sa.Boolean, surface=sa.LargeBinary),
    sa.Column("brisk", sa.LargeBinary),
    sa.Column("brisk_radius", sa.Double),
    sa.UniqueConstraint("lexicon_id", "name", name="words_name"),
)
examples = sa.Table(
    "examples",
    metadata,
    _key(),
    _part_of("word"),
    _part_of("recording"),
    *_required(start_seconds=sa.Double, end_seconds=sa.Double),
)
prototypes = sa.Table("prototypes", metadata, _key(), _part_of("word"), _part_of("picture"))
counterexamples = sa.Table(
    "counterexamples", metadata, _key(), _part_of("word"), _part_of("recording")
)
backgrounds = sa.Table("backgrounds", metadata, _key(), _part_of("lexicon"), _part_of("recording"))
jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column(
        "lexicon_id", sa.Integer, sa.ForeignKey("lexicons.id", ondelete="CASCADE"), primary_key=True
    ),
    *_required(asked=sa.Integer, answered=sa.Integer, method=sa.Text),
    *_required(stage=sa.Text, fraction=sa.Double, failed=sa.Boolean, message=sa.Text),
)
