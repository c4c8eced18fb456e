"""Scratch databases on the test servers, reached through their own clients, without TLS."""

import os
import shlex
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar
from urllib.parse import SplitResult, urlsplit

from duck import literal


@dataclass(frozen=True)
class Database(ABC):
    """One database, by name."""

    name: str
    # Whether it is on the server that has a log to follow.
    has_log: bool = False
    kind: ClassVar[str]

    @property
    def server(self) -> SplitResult:
        """The URL of the test server."""
        server = f"log_{self.kind}" if self.has_log else self.kind
        return urlsplit(os.environ[f"TABLECAST_TEST_{server.upper()}_URL"])

    @property
    def bare_url(self) -> str:
        """Its URL, with no options."""
        return self.server._replace(path=f"/{self.name}").geturl()

    @property
    @abstractmethod
    def url(self) -> str:
        """Its URL for Tablecast."""

    @property
    @abstractmethod
    def duckdb_address(self) -> str:
        """What DuckDB attaches."""

    @abstractmethod
    def client(self, sql: str) -> str:
        """The shell command that runs SQL in it."""

    @abstractmethod
    def load_csv(self, path: Path) -> str:
        """The SQL that loads a CSV file into `lineitem`."""

    def execute(self, sql: str) -> None:
        """Run SQL."""
        subprocess.run(
            self.client(sql), shell=True, check=True, stdout=subprocess.DEVNULL
        )

    def drop(self) -> None:
        """Remove it, if it is there."""
        replace(self, name=self.server.path[1:]).execute(
            f"drop database if exists {self.name}"
        )

    def recreate(self) -> None:
        """Make it anew, empty."""
        self.drop()
        replace(self, name=self.server.path[1:]).execute(f"create database {self.name}")


class Postgres(Database):
    """A database in Postgres."""

    kind = "postgres"

    @property
    def url(self) -> str:
        return f"{self.bare_url.replace('postgres', 'postgresql', 1)}?sslmode=disable"

    @property
    def duckdb_address(self) -> str:
        return self.url

    def client(self, sql: str) -> str:
        quiet = "PGOPTIONS=--client-min-messages=warning "
        return quiet + shlex.join(
            ["psql", "-qX", "-vON_ERROR_STOP=1", self.url, "-c", sql]
        )

    def load_csv(self, path: Path) -> str:
        return f"\\copy lineitem from {literal(path)} csv header"

    def recreate(self) -> None:
        super().recreate()
        # So that no turn pays for the one before it.
        self.execute("checkpoint")


class MySql(Database):
    """A database in MySQL."""

    kind = "mysql"

    @property
    def url(self) -> str:
        return f"{self.bare_url}?ssl-mode=disabled"

    @property
    def duckdb_address(self) -> str:
        it = self.server
        login = f"user={it.username} password={it.password}"
        return f"host={it.hostname} port={it.port} {login} database={self.name} ssl_mode=disabled"

    def client(self, sql: str) -> str:
        it = self.server
        login = [f"-h{it.hostname}", f"-P{it.port}", f"-u{it.username}", self.name]
        plain = [
            "--ssl-mode=disabled",
            "--get-server-public-key",
            "--local-infile",
            "--quick",
        ]
        return f"MYSQL_PWD={it.password} " + shlex.join(
            ["mysql", *login, *plain, "-e", sql]
        )

    def load_csv(self, path: Path) -> str:
        dialect = "fields terminated by ',' optionally enclosed by '\"' ignore 1 lines"
        return f"load data local infile {literal(path)} into table lineitem {dialect}"
