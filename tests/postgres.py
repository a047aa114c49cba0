"""A real PostgreSQL server on a socket in a folder of its own."""

import contextlib
import glob
import itertools
import os
import shutil
import subprocess

PROGRAM = shutil.which("pg_ctl") or max(glob.glob("/usr/lib/postgresql/*/bin/pg_ctl"), default=None)


class Postgres:
    def __init__(self, folder):
        self._folder, self._numbers = folder, itertools.count()
        self._user = "nobody" if os.getuid() == 0 else None  # It will not run as root.
        if self._user:
            shutil.chown(folder, self._user)
        self.control("initdb", "-o", "--auth=trust --username=ostend --encoding=UTF8 --no-sync")
        self.start()

    def control(self, *arguments):
        command = [PROGRAM, "--silent", "-D", f"{self._folder}/data", *arguments]
        # With its own `user`, subprocess would fork, which gRPC's threads may not survive.
        switch = ["setpriv", f"--reuid={self._user}"] if self._user else []
        subprocess.run([*switch, *command], check=True, cwd=self._folder)

    def start(self):
        self.control("start", "-l", "log", "-o", f"-c listen_addresses= -k {self._folder}")

    @contextlib.contextmanager
    def stopped(self):
        self.control("stop")
        try:
            yield
        finally:
            self.start()

    def new_database(self):
        import psycopg

        name = f"test{next(self._numbers)}"
        with psycopg.connect(
            host=self._folder, user="ostend", dbname="postgres", autocommit=True
        ) as db:
            db.execute(f"CREATE DATABASE {name}")
        return f"postgresql://ostend@/{name}?host={self._folder}"

    def copy(self, url):
        """A new database, restored from a dump."""
        new, programs = self.new_database(), os.path.dirname(os.path.realpath(PROGRAM))
        dump = subprocess.check_output([f"{programs}/pg_dump", "--format=custom", url])
        subprocess.run([f"{programs}/pg_restore", "--dbname", new], input=dump, check=True)
        return new
