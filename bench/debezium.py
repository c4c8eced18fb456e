"""Debezium's embedded engine with no target, in the fastest setting that we found for it.

Usage: debezium.py URL COUNT

It reads COUNT changes of `orders`, and writes the wall and CPU seconds to `cost`, without the
start of the JVM. With a COUNT of 0, it only saves where the log ends now.
"""

import os
import sys
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import jpype
from pydbzengine.engine.jvm import ensure_jvm_started


def settings(url: str, count: int) -> dict[str, object]:
    """The connector's, for the database at this URL."""
    server = urlsplit(url)
    database = server.path[1:]
    common: dict[str, object] = {
        "name": "bench",
        "topic.prefix": "bench",
        "database.hostname": server.hostname,
        "database.port": server.port,
        "database.user": server.username,
        "database.password": server.password,
        "offset.storage.file.filename": "offsets",
        "offset.flush.interval.ms": 60_000 if count else 0,
        "heartbeat.interval.ms": 0 if count else 100,
        "snapshot.mode": "no_data",
        "tombstones.on.delete": "false",
        "max.batch.size": 8192,
        "max.queue.size": 32768,
        "poll.interval.ms": 10,
    }
    if server.scheme == "mysql":
        return common | {
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.server.id": 4242,
            "database.ssl.mode": "disabled",
            "database.allowPublicKeyRetrieval": "true",
            "database.include.list": database,
            "include.schema.changes": "false",
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": "history",
        }
    return common | {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.dbname": database,
        "database.sslmode": "disable",
        "plugin.name": "pgoutput",
    }


def main() -> None:
    """Read the changes."""
    url, count = sys.argv[1], int(sys.argv[2])
    ensure_jvm_started()
    properties, done, seen = (
        jpype.JClass("java.util.Properties")(),
        threading.Event(),
        0,
    )
    for key, value in settings(url, count).items():
        properties.setProperty(key, str(value))

    def take(records: Any, committer: Any) -> None:
        nonlocal seen
        seen += records.size()
        committer.markProcessed(records.get(records.size() - 1))
        committer.markBatchFinished()
        if seen >= count:
            done.set()

    consumer = jpype.JProxy(
        "io.debezium.engine.DebeziumEngine$ChangeConsumer",
        dict={"handleBatch": take, "supportsTombstoneEvents": lambda: True},
    )
    started, cpu = time.perf_counter(), time.process_time()
    # This format hands over its own objects, and writes no JSON.
    builder = jpype.JClass("io.debezium.engine.DebeziumEngine").create(
        jpype.JClass("io.debezium.embedded.Connect")
    )
    engine = builder.using(properties).notifying(consumer).build()
    threading.Thread(target=engine.run, daemon=True).start()
    if not done.wait(600):
        raise SystemExit(f"Debezium gave {seen} of {count} changes")
    cost = time.perf_counter() - started, time.process_time() - cpu
    engine.close()
    Path("cost").write_text(" ".join(map(str, cost)))
    os._exit(0)


if __name__ == "__main__":
    main()
