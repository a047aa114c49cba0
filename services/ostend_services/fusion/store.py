"""The stored models. Each function runs in its caller's transaction."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ostend_services.errors import Conflict, NotFound

MIGRATIONS = Path(__file__).with_name("migrations")
HEAD = "0001"

metadata = sa.MetaData()
models = sa.Table(
    "fusion_models",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("revision", sa.Text, nullable=False),
    sa.Column("summary", sa.JSON, nullable=False),
    sa.Column("file", sa.LargeBinary, nullable=False),
)


def get(db: sa.Connection, name: str, column: str) -> Any:
    value = db.scalar(sa.select(models.c[column]).filter_by(name=name))
    if value is None:
        raise NotFound("NO_MODEL", f"there is no fusion model {name!r}; train it first")
    return value


def check_free(db: sa.Connection, name: str) -> None:
    if db.scalar(sa.select(models.c.name).filter_by(name=name)):
        message = (
            f"there is already a fusion model {name!r}; use another name, or ask to replace it"
        )
        raise Conflict("NAME_TAKEN", message)


def put(db: sa.Connection, name: str, summary: dict[str, Any], file: bytes, replace: bool) -> None:
    if replace:
        db.execute(models.delete().filter_by(name=name))
    check_free(db, name)
    db.execute(
        models.insert().values(name=name, revision=uuid.uuid4().hex, summary=summary, file=file)
    )


def summaries(db: sa.Connection) -> Sequence[sa.Row]:
    return db.execute(sa.select(models.c.name, models.c.summary).order_by(models.c.name)).all()


def delete(db: sa.Connection, name: str) -> None:
    get(db, name, "revision")
    db.execute(models.delete().filter_by(name=name))
