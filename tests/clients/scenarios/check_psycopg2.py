"""psycopg2: the simple protocol, with values quoted on the client."""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import psycopg2
from expected import KIND_ROWS, KINDS, ORDERS
from harness import SCHEMA, URL, eq, main, refused, sent, step
from psycopg2 import extras

extras.register_uuid()


class Cursor(psycopg2.extensions.cursor):
    def execute(self, sql: Any, values: Any = None) -> None:
        super().execute(sent(sql), values)


@contextmanager
def connect() -> Iterator[Any]:
    """Yield a cursor whose work is committed at the end."""
    with closing(psycopg2.connect(URL, cursor_factory=Cursor)) as conn:
        cursor = conn.cursor()
        cursor.execute(f"SET search_path TO {SCHEMA}")
        conn.commit()
        yield cursor
        conn.commit()


def query(sql: str, values: Any = None) -> list[Any]:
    with connect() as cursor:
        cursor.execute(sql, values)
        rows = cursor.fetchall() if cursor.description else []
    return [tuple(bytes(v) if isinstance(v, memoryview) else v for v in row) for row in rows]


@step("every type in and out")
def kinds() -> None:
    eq(query("SELECT * FROM kinds ORDER BY id"), KIND_ROWS)
    values = KINDS | {name: extras.Json(KINDS[name]) for name in ("c_json", "c_jsonb")}
    query("CREATE TABLE quoted (LIKE kinds)")
    query("INSERT INTO quoted VALUES %s, %s", [tuple(values.values()), KIND_ROWS[1]])
    eq(query("SELECT * FROM quoted ORDER BY id"), KIND_ROWS)


@step("awkward literals")
def literals() -> None:
    values = ("it's \\ a\ttab; -- $1", float("inf"), -1, b"", "")
    eq(query("SELECT %s, %s, %s, %s, %s", values), [values])
    eq(query("SELECT id FROM orders WHERE customer IN %s ORDER BY id", [("o'neil", "Zoë")]), [(5,), (6,)])
    eq(query("SELECT count(*) FROM orders WHERE id = ANY(%s)", [[]]), [(0,)])


@step("execute_values, execute_batch and UPDATE FROM VALUES")
def bulk() -> None:
    query("CREATE TABLE stock (id int, units int)")
    with connect() as cursor:
        extras.execute_values(cursor, "INSERT INTO stock VALUES %s", [(n, 1) for n in range(5000)], page_size=2500)
        extras.execute_batch(cursor, "DELETE FROM stock WHERE id = %s", [(n,) for n in range(10)])
        update = "UPDATE stock s SET units = v.units FROM (VALUES %s) v (id, units) WHERE s.id = v.id"
        extras.execute_values(cursor, update, [(5, 100), (50, 100), (500, 100)])
        eq(cursor.rowcount, 2)
    eq(query("SELECT count(*), sum(units) FROM stock"), [(4990, 5188)])


@step("copy_from, copy_to and copy_expert")
def copy() -> None:
    with connect() as cursor:
        cursor.execute("CREATE TABLE piped (id int, note text)")
        cursor.copy_from(io.StringIO("1|a\\tb\n2|-\n"), "piped", sep="|", null="-", columns=("id", "note"))
        text, csv = io.StringIO(), io.StringIO()
        cursor.copy_to(text, "piped")
        eq(sorted(text.getvalue().splitlines()), ["1\ta\\tb", "2\t\\N"])
        cursor.copy_expert(sent("COPY (SELECT * FROM piped ORDER BY id) TO STDOUT CSV FORCE QUOTE *"), csv)
        eq(csv.getvalue(), '"1","a\tb"\n"2",\n')


@step("named cursor")
def named_cursor() -> None:
    with connect() as cursor, cursor.connection.cursor("paged") as paged:
        paged.itersize = 3
        paged.execute("SELECT * FROM orders ORDER BY id")
        eq(list(paged), ORDERS)


@step("set_session, set_client_encoding and reset")
def characteristics() -> None:
    with connect() as cursor:
        conn = cursor.connection
        conn.set_client_encoding("UTF8")
        conn.set_session(readonly=True, autocommit=True)
        with refused("25006"):
            cursor.execute("DELETE FROM orders")
        conn.reset()
        cursor.execute("SELECT current_setting('transaction_read_only'), current_setting('search_path')")
        read_only, path = cursor.fetchone()
        eq((read_only, SCHEMA in path), ("off", False))


@step("a second BEGIN and a stray COMMIT only warn")
def stray_transaction_control() -> None:
    with connect() as cursor:
        for sql in ("BEGIN", "CREATE TABLE tolerant AS SELECT 1 AS n", "COMMIT", "COMMIT"):
            cursor.execute(sql)
        eq([notice.partition(":")[0] for notice in cursor.connection.notices[:2]], ["WARNING", "WARNING"])
    eq(query("SELECT n FROM tolerant"), [(1,)])


@step("temporary tables are private and shadow permanent ones")
def temporary() -> None:
    with connect() as cursor:
        cursor.execute("CREATE TEMP TABLE orders AS SELECT id FROM orders WHERE id < 3")
        cursor.execute("CREATE TEMP TABLE brief (n int) ON COMMIT DROP")
        cursor.connection.commit()
        cursor.execute("SELECT count(*), to_regclass('brief') FROM orders")
        eq((cursor.fetchone(), query("SELECT count(*) FROM orders")), ((2, None), [(8,)]))


@step("swapping tables by rename is atomic, and can be rolled back")
def swap() -> None:
    query("CREATE TABLE live AS SELECT 1 AS n")
    with connect() as cursor:
        for finish, want in ((cursor.connection.rollback, 1), (cursor.connection.commit, 2)):
            cursor.execute("CREATE TABLE incoming AS SELECT n + 1 AS n FROM live")
            eq(query("SELECT to_regclass('incoming')"), [(None,)])
            cursor.execute("ALTER TABLE live RENAME TO retired; ALTER TABLE incoming RENAME TO live")
            cursor.execute("DROP TABLE retired")
            finish()
            eq(query("SELECT n FROM live"), [(want,)])


@step("a view follows a renamed table and guards it against DROP")
def view_dependency() -> None:
    query("CREATE TABLE base AS SELECT 1 AS n; CREATE VIEW over_base AS SELECT * FROM base")
    query("ALTER TABLE base RENAME TO moved; CREATE TABLE base AS SELECT 2 AS n")
    eq(query("SELECT * FROM over_base"), [(1,)])
    with refused("2BP01"):
        query("DROP TABLE moved")
    query("DROP TABLE moved CASCADE")
    eq(query("SELECT to_regclass('over_base')"), [(None,)])


@step("closing a connection rolls its work back")
def disconnect() -> None:
    query("CREATE TABLE dropped_line (n int)")
    with closing(psycopg2.connect(URL, cursor_factory=Cursor)) as conn:
        conn.cursor().execute(f"INSERT INTO {SCHEMA}.dropped_line VALUES (1)")
    query("INSERT INTO dropped_line VALUES (2)")
    eq(query("SELECT n FROM dropped_line"), [(2,)])


main(query, "orders", "kinds")
