"""Writes a random token and passwords into a folder, unless they are there already."""

import secrets
import sys
from pathlib import Path

folder = Path(sys.argv[1])
for name in ("token", "studio-key", "postgres-password", "grafana-password"):
    if not (folder / name).exists():
        (folder / name).write_text(secrets.token_hex(24))
if not (folder / "tokens.toml").exists():
    (folder / "tokens.toml").write_text(f'[[token]]\nsecret = "{(folder / "token").read_text()}"\n')
(folder / "pgpass").touch(0o600)
(folder / "pgpass").write_text(f"*:*:*:ostend:{(folder / 'postgres-password').read_text()}\n")
