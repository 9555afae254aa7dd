"""Concurrent writers that know what their tables must hold, whatever becomes of the server or its store."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import psycopg
from deltalake import DeltaTable

FORGETFUL = "'delta.checkpointInterval' = '5', 'delta.logRetentionDuration' = '0 seconds'"
TABLES = {
    "marked": f"TBLPROPERTIES ('delta.enableDeletionVectors' = 'true', {FORGETFUL})",
    "rewritten": "PARTITIONED BY (writer) TBLPROPERTIES ('delta.checkpointInterval' = '7')",
    # This one is never optimized, so that auto compaction has work.
    "appended": "TBLPROPERTIES ('delta.checkpointInterval' = '10')",
}
# The writer of the one row in each table that all the others pay into.
BANK = 0
CONFLICT, VACUUMED, UNKNOWN = "40001", "58P01", "08007"

Connection = psycopg.Connection[tuple[int, ...]]
Rows = list[tuple[int, ...]]


@dataclass(frozen=True)
class Holdings:
    """What one writer has in the lake."""

    values: dict[int, int] = field(default_factory=dict)
    paid: int = 0
    # The key that its latest transaction with DDL inserted, and made a table of.
    receipt: int | None = None


@dataclass
class Writer:
    number: int
    table: str
    chance: random.Random
    acknowledged: Holdings = field(default_factory=Holdings)
    # What it has if the transaction that got no answer was committed.
    doubtful: Holdings | None = None
    next_key: int = 0

    def step(self) -> tuple[str, Holdings]:
        changes = [self.pay, self.delete, self.merge, self.define] if self.acknowledged.values else []
        inserts = [self.insert] * (40 if self.table == "appended" else 3)
        return self.chance.choice(inserts + changes)(self.acknowledged)

    def new_values(self, count: int) -> dict[int, int]:
        self.next_key += count
        return {key: self.chance.randrange(1000) for key in range(self.next_key - count, self.next_key)}

    def listed(self, values: dict[int, int]) -> str:
        return "VALUES " + ", ".join(f"({self.number}, {key}, {value})" for key, value in values.items())

    def insert(self, now: Holdings) -> tuple[str, Holdings]:
        new = self.new_values(3)
        return f"INSERT INTO {self.table} {self.listed(new)}", replace(now, values=now.values | new)

    def pay(self, now: Holdings) -> tuple[str, Holdings]:
        key, amount = self.chance.choice(list(now.values)), self.chance.randrange(1, 100)
        sql = f"""UPDATE {self.table} SET value = value + CASE writer WHEN {BANK} THEN {amount} ELSE -{amount} END
                  WHERE writer = {BANK} OR (writer = {self.number} AND key = {key})"""
        return sql, replace(now, values=now.values | {key: now.values[key] - amount}, paid=now.paid + amount)

    def delete(self, now: Holdings) -> tuple[str, Holdings]:
        rest = self.chance.randrange(5)
        kept = {key: value for key, value in now.values.items() if key % 5 != rest}
        return f"DELETE FROM {self.table} WHERE writer = {self.number} AND key % 5 = {rest}", replace(now, values=kept)

    def merge(self, now: Holdings) -> tuple[str, Holdings]:
        given = self.new_values(2) | {self.chance.choice(list(now.values)): 1}
        sql = f"""MERGE INTO {self.table} t USING ({self.listed(given)}) s (writer, key, value)
                  ON t.writer = s.writer AND t.key = s.key
                  WHEN MATCHED THEN UPDATE SET value = t.value + s.value WHEN NOT MATCHED THEN INSERT *"""
        return sql, replace(now, values=now.values | {key: now.values.get(key, 0) + given[key] for key in given})

    def define(self, now: Holdings) -> tuple[str, Holdings]:
        new = self.new_values(1)
        sql = f"""BEGIN; DROP TABLE IF EXISTS receipt_{self.number}; INSERT INTO {self.table} {self.listed(new)};
                  CREATE TABLE receipt_{self.number} AS SELECT {min(new)} AS key; COMMIT"""
        return sql, replace(now, values=now.values | new, receipt=min(new))

    def settle(self, rows: Rows, receipt: int | None) -> bool:
        """Checks what the lake holds, and says whether that includes the doubtful transaction."""
        found = ([(key, value) for writer, key, value in rows if writer == self.number], receipt)
        for holdings in filter(None, [self.acknowledged, self.doubtful]):
            if found == (sorted(holdings.values.items()), holdings.receipt):
                has_landed, self.acknowledged, self.doubtful = holdings is self.doubtful, holdings, None
                return has_landed
        raise AssertionError(f"found {found} for {self}")


class Workload:
    """Two writers for each table, and a session that runs OPTIMIZE and VACUUM."""

    def __init__(self, connection: Connection, seed: int, errors: set[str]) -> None:
        """`errors` are the SQLSTATEs that may fail a transaction, besides those that the writers cause each other."""
        self.chance = random.Random(seed)
        self.errors = errors | {CONFLICT, VACUUMED}
        self.counts: Counter[str] = Counter()
        self.progress = threading.Condition()
        self.is_stopping = False
        self.writers = [Writer(n, table, random.Random(seed * 100 + n)) for n, table in enumerate([*TABLES] * 2, 1)]
        self.locations = {}
        for table, clauses in TABLES.items():
            connection.execute(f"CREATE TABLE {table} (writer int, key int, value int) {clauses}".encode())
            connection.execute(f"INSERT INTO {table} VALUES ({BANK}, 0, 0)".encode())
            detail = connection.cursor(row_factory=psycopg.rows.dict_row).execute(f"DESCRIBE DETAIL {table}".encode())
            self.locations[table] = detail.fetchall()[0]["location"]

    @contextmanager
    def running(self, connect: Callable[[], Connection], answers: int) -> Iterator[None]:
        """Enters once that many statements have been answered, with all sessions still at work."""
        self.is_stopping, goal = False, self.counts["answers"] + answers
        connections = [connect() for _ in range(len(self.writers) + 1)]
        with ThreadPoolExecutor(len(connections)) as pool:
            sessions = [pool.submit(self.write, *pair) for pair in zip(self.writers, connections[1:], strict=True)]
            sessions.append(pool.submit(self.keep_up, connections[0]))
            try:
                with self.progress:
                    while self.counts["answers"] < goal and not any(session.done() for session in sessions):
                        self.progress.wait(0.1)
                yield
            finally:
                self.is_stopping = True
            for session in sessions:
                session.result()

    def write(self, writer: Writer, connection: Connection) -> None:
        with connection:
            while not self.is_stopping and writer.doubtful is None:
                sql, after = writer.step()
                match self.attempt(connection, sql):
                    case True:
                        writer.acknowledged = after
                    case None:
                        writer.doubtful = after

    def keep_up(self, connection: Connection) -> None:
        statements = ["OPTIMIZE marked", "OPTIMIZE rewritten"]
        statements += [f"SET tarn.retention_check = off; VACUUM {table} RETAIN 0 HOURS" for table in TABLES]
        with connection:
            while not self.is_stopping and self.attempt(connection, self.chance.choice(statements)) is not None:
                pass

    def attempt(self, connection: Connection, sql: str) -> bool | None:
        """Whether the transaction was committed, or None if the server does not say."""
        try:
            connection.execute(sql.encode())
            outcome = "acknowledged"
        except psycopg.Error as error:
            if error.sqlstate is None and connection.broken:
                return None
            if error.sqlstate not in self.errors:
                raise AssertionError(f"{sql} failed with {error.sqlstate}") from error
            outcome = error.sqlstate
            try:
                connection.rollback()
            except psycopg.OperationalError:
                self.is_stopping = True
        with self.progress:
            self.counts.update([outcome, "answers"])
            self.progress.notify()
        return None if outcome == UNKNOWN else outcome == "acknowledged"

    def verify(self, connection: Connection, settings: dict[str, str] | None = None) -> None:
        """Every acknowledged transaction is there once, and each doubtful one wholly or not at all."""
        names = {str(name) for (name,) in connection.execute("SELECT tablename FROM pg_tables")}
        for table, location in self.locations.items():
            rows = sorted(connection.execute(f"TABLE {table}".encode()).fetchall())
            read = DeltaTable(location, storage_options=settings).to_pyarrow_table(engine="datafusion").to_pylist()
            assert sorted((row["writer"], row["key"], row["value"]) for row in read) == rows, "delta-rs disagrees"
            writers = [writer for writer in self.writers if writer.table == table]
            for writer in writers:
                name, was_doubtful = f"receipt_{writer.number}", writer.doubtful is not None
                [(receipt,)] = connection.execute(f"TABLE {name}".encode()).fetchall() if name in names else [(None,)]
                has_landed = writer.settle(rows, receipt)
                self.counts["landed" if has_landed else "void"] += was_doubtful
            paid = sum(writer.acknowledged.paid for writer in writers)
            assert [row for row in rows if row[0] == BANK] == [(BANK, 0, paid)], f"{table} should have {paid} paid in"
