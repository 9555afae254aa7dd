"""Many connections that read and write for a long time, each checking what it is told."""

import random
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psycopg
from harness import anonymous_mib
from psycopg.errors import QueryCanceled, SerializationFailure

LEDGERS = 8
ACCOUNTS = 100
REST_SECONDS = 20


class Client:
    """It has rows of its own in a ledger that it shares, and knows what they must be."""

    def __init__(self, url: str, number: int, facts: int) -> None:
        self.url, self.number, self.facts = url, number, facts
        self.db = psycopg.connect(url, autocommit=True)
        self.random = random.Random(number)
        self.ledger = f"ledger{number % LEDGERS}"
        self.amounts: list[int] = []
        self.merges = 0

    def run(self, sql: str, *values: Any) -> psycopg.Cursor:
        return self.db.execute(sql.encode(), values or None)

    def expect(self, sql: str, *row: Any) -> None:
        if (found := self.run(sql).fetchall()) != [row]:
            raise AssertionError(f"{sql} gave {found}, not {row}")

    def look_up(self) -> None:
        key = self.random.randrange(self.facts)
        self.expect(f"SELECT bucket, label FROM facts WHERE id = {key}", key % 1000, f"label number {key % 5000}")

    def group(self) -> None:
        rows = self.random.randrange(1000, self.facts // 4)
        groups = f"SELECT bucket, count(*) AS n FROM facts WHERE id < {rows} GROUP BY bucket"
        self.expect(f"SELECT count(*), sum(n) FROM ({groups})", 1000, rows)

    def join(self) -> None:
        rows = self.random.randrange(1, self.facts // 20)
        self.expect(f"SELECT count(*) FROM facts a JOIN facts b ON a.id = b.id + 1 WHERE b.id < {rows}", rows)

    def read_own(self) -> None:
        sql = f"SELECT count(*), coalesce(sum(amount), 0) FROM {self.ledger} WHERE client = {self.number}"
        self.expect(sql, len(self.amounts), sum(self.amounts))

    def read_total(self) -> None:
        self.expect("SELECT count(*), sum(balance) FROM accounts", ACCOUNTS, 0)

    def read_catalog(self) -> None:
        self.expect("SELECT count(*) FROM pg_tables WHERE tablename LIKE 'ledger%'", LEDGERS)

    def fetch(self) -> None:
        with self.db.transaction():
            self.run("DECLARE c CURSOR FOR SELECT id FROM facts ORDER BY id LIMIT 5000")
            self.expect("FETCH c", 0)
            self.look_up()
            self.expect("FETCH c", 1)

    def add(self, amount: int) -> None:
        self.run(f"INSERT INTO {self.ledger} VALUES (%s, %s, %s)", self.number, len(self.amounts), amount)

    def insert(self) -> None:
        self.add(amount := self.random.randrange(1000))
        self.amounts.append(amount)

    def roll_back(self) -> None:
        with self.db.transaction(force_rollback=True):
            self.add(-1)

    def delete(self) -> None:
        if self.amounts:
            self.run(f"DELETE FROM {self.ledger} WHERE client = %s AND place = %s", self.number, len(self.amounts) - 1)
            self.amounts.pop()

    def transfer(self) -> None:
        payer, payee = self.random.sample(range(ACCOUNTS), 2)
        change = f"CASE id WHEN {payer} THEN -7 ELSE 7 END"
        self.run(f"UPDATE accounts SET balance = balance + {change} WHERE id IN ({payer}, {payee})")

    def merge(self) -> None:
        self.run(
            f"MERGE INTO counters c USING (SELECT {self.number} AS client) s ON c.client = s.client"
            " WHEN MATCHED THEN UPDATE SET n = n + 1 WHEN NOT MATCHED THEN INSERT VALUES (s.client, 1)"
        )
        self.merges += 1

    def stage(self) -> None:
        self.run("CREATE TEMPORARY TABLE staged AS SELECT * FROM facts WHERE id < 1000")
        self.expect("SELECT count(*) FROM staged", 1000)
        self.run("DROP TABLE staged")

    def time_out(self) -> None:
        with suppress(QueryCanceled):
            self.run("SET LOCAL statement_timeout = 20; SELECT count(*) FROM facts a, facts b WHERE a.id + b.id < 0")

    def reconnect(self) -> None:
        self.db.close()
        self.db = psycopg.connect(self.url, autocommit=True)


MIX: dict[Callable[[Client], None], float] = {
    Client.look_up: 30,
    Client.group: 12,
    Client.join: 6,
    Client.read_own: 12,
    Client.read_total: 6,
    Client.read_catalog: 3,
    Client.fetch: 2,
    Client.insert: 18,
    Client.roll_back: 2,
    Client.delete: 2,
    Client.transfer: 1,
    Client.merge: 1,
    Client.stage: 2,
    Client.time_out: 1,
    Client.reconnect: 2,
}


def soak(url: str, pid: int, facts: int, connections: int, minutes: float, think: float) -> bool:
    """Tell whether every answer was right and no error unexpected."""
    clients = [Client(url, number, facts) for number in range(connections)]
    first = clients[0]
    for number in range(LEDGERS):
        first.run(f"CREATE TABLE ledger{number} (client int, place int, amount int)")
    first.run(f"CREATE TABLE accounts AS SELECT n AS id, 0 AS balance FROM generate_series(0, {ACCOUNTS - 1}) n")
    first.run("CREATE TABLE counters (client int, n int)")
    times: dict[str, list[float]] = {action.__name__: [] for action in MIX}
    failures, conflicts, done = list[str](), list[str](), threading.Event()

    def attempt(client: Client, action: Callable[[Client], None]) -> None:
        start = time.perf_counter()
        try:
            action(client)
        except SerializationFailure:
            conflicts.append(action.__name__)
        except (psycopg.Error, AssertionError) as error:
            failures.append(f"{action.__name__}: {error}")
        times[action.__name__].append(time.perf_counter() - start)

    def work(client: Client) -> None:
        while not done.wait(client.random.uniform(0, 2 * think)):
            attempt(client, client.random.choices(list(MIX), list(MIX.values()))[0])
        attempt(client, Client.read_own)

    threads = [threading.Thread(target=work, args=[client]) for client in clients]
    for thread in threads:
        thread.start()
    memory, end = [], time.monotonic() + minutes * 60
    while time.monotonic() < end:
        time.sleep(0.5)
        memory.append(anonymous_mib(pid))
    done.set()
    for thread in threads:
        thread.join()
    first.read_total()
    first.expect("SELECT coalesce(sum(n), 0) FROM counters", sum(client.merges for client in clients))
    ledgers = " + ".join(f"(SELECT count(*) FROM ledger{number})" for number in range(LEDGERS))
    first.expect(f"SELECT {ledgers}", sum(len(client.amounts) for client in clients))
    for client in clients:
        client.db.close()

    for name, taken in times.items():
        print(f"soak {name:<13}{len(taken):8} times  median {statistics.median(taken or [0]) * 1000:6.0f} ms", end="")
        print(f"  worst {max(taken, default=0) * 1000:6.0f} ms")
    for failure, count in Counter(failures).most_common(10):
        print(f"soak failed {count} times in {failure}")
    fifths = [memory[len(memory) * n // 5 : len(memory) * (n + 1) // 5] for n in range(5)]
    print(f"soak {sum(map(len, times.values()))} actions, {len(failures)} unexpected errors, {len(conflicts)} of 40001")
    print("soak median MiB in each fifth:", *(f"{statistics.median(it):.0f}" for it in fifths), f"peak {max(memory)}")
    time.sleep(REST_SECONDS)
    print(f"soak MiB once idle: {anonymous_mib(pid)}")
    return not failures
