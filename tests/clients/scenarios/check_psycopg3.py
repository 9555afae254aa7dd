"""psycopg 3: the extended protocol, text and binary, and transactions."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Any, Self

import psycopg
from expected import KIND_OIDS, KIND_ROWS, KINDS, ORDERS
from harness import DATABASE, SCHEMA, URL, USER, eq, has, main, refused, sent, step
from psycopg.pq import TransactionStatus
from psycopg.types.json import Json, Jsonb


class Cursor(psycopg.Cursor[Any]):
    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:  # type: ignore[override]
        return super().execute(sent(query), params, **options)


def connect(autocommit: bool = True) -> psycopg.Connection[Any]:
    conn = psycopg.connect(URL, autocommit=True, cursor_factory=Cursor)
    conn.execute(f"SET search_path TO {SCHEMA}")
    conn.autocommit = autocommit
    return conn


def query(sql: str) -> list[Any]:
    with connect() as conn:
        cursor = conn.execute(sql)
        return cursor.fetchall() if cursor.description else []


def numbers(table: str) -> list[int]:
    return [n for (n,) in query(f"SELECT n FROM {table} ORDER BY n")]


@step("start-up options and reported parameters")
def startup() -> None:
    options = f"-c search_path={SCHEMA} -c TimeZone=Asia/Tokyo"
    with psycopg.connect(URL, options=options, application_name="report", max_protocol_version="latest") as conn:
        eq(conn.info.server_version // 10000, 18)
        want = {"integer_datetimes": "on", "standard_conforming_strings": "on", "server_encoding": "UTF8"}
        want |= {"application_name": "report", "TimeZone": "Asia/Tokyo", "DateStyle": "ISO, MDY"}
        eq({name: conn.info.parameter_status(name) for name in want}, want)
        row = conn.execute(sent("SELECT current_schema(), current_database(), current_user, pg_backend_pid()"))
        eq(row.fetchone(), (SCHEMA, DATABASE, USER, conn.info.backend_pid))


def round_trip(mark: str, binary: bool) -> None:
    values = KINDS | {"c_json": Json(KINDS["c_json"]), "c_jsonb": Jsonb(KINDS["c_jsonb"])}
    with connect() as conn:
        cursor = conn.execute("SELECT * FROM kinds ORDER BY id", binary=binary)
        eq([column.type_code for column in cursor.description or ()], KIND_OIDS)
        eq(cursor.fetchall(), KIND_ROWS)
        conn.execute(f"CREATE TABLE via_{mark} (LIKE kinds)")
        insert = f"INSERT INTO via_{mark} VALUES ({', '.join([f'%{mark}'] * len(values))})"
        conn.execute(insert, list(values.values()))
        conn.execute(insert, KIND_ROWS[1])
        eq(conn.execute(f"SELECT * FROM via_{mark} ORDER BY id", binary=binary).fetchall(), KIND_ROWS)


step("every type in and out as text")(lambda: round_trip("t", binary=False))
step("every type in and out as binary")(lambda: round_trip("b", binary=True))


@step("column names and type modifiers")
def description() -> None:
    with connect() as conn:
        columns = conn.execute("SELECT customer, amount FROM orders WHERE false").description or []
        eq((columns[0].display_size, columns[1].precision, columns[1].scale), (20, 10, 2))
        cursor = conn.execute("SELECT count(*), sum(qty), avg(qty), max(id)::text, 1 + 1, 1 AS a, 2 AS a FROM orders")
        eq([c.name for c in cursor.description or ()], ["count", "sum", "avg", "max", "?column?", "a", "a"])
        eq([c.type_code for c in cursor.description or ()], [20, 20, 1700, 25, 23, 23, 23])
        eq(cursor.fetchall(), [(8, 15, Decimal("1.875"), "8", 2, 1, 2)])


@step("parameters of unknown type, in ANY and in LIMIT")
def parameters() -> None:
    sql = "SELECT id FROM orders WHERE placed_at >= %s AND customer = ANY(%s) ORDER BY id LIMIT %s OFFSET %s"
    with connect() as conn:
        eq(conn.execute(sql, ["2024-01-02", ["ada", "bo"], 2, 1]).fetchall(), [(3,), (4,)])
        eq(conn.execute(sql, ["2024-01-02", [], None, 0]).fetchall(), [])


@step("automatically prepared statements see new data and survive a rollback")
def prepared() -> None:
    query("CREATE TABLE growing (n int)")
    with connect(autocommit=False) as conn:
        for attempt in range(2):
            for n in range(1, 9):
                conn.execute("INSERT INTO growing VALUES (%s)", [n])
                eq(conn.execute("SELECT count(*) FROM growing WHERE n > %s", [0]).fetchone(), (n,))
            if attempt == 0:
                conn.rollback()
    eq(numbers("growing"), list(range(1, 9)))


@step("executemany, with and without RETURNING")
def executemany() -> None:
    query("CREATE TABLE many (n int, label text)")
    with connect(autocommit=False) as conn, conn.cursor() as cursor:
        cursor.executemany(sent("INSERT INTO many VALUES (%s, %s)"), [(n, f"row {n}") for n in range(1000)])
        eq(cursor.rowcount, 1000)
        cursor.executemany(sent("DELETE FROM many WHERE n = %s RETURNING label"), [(7,), (9,)], returning=True)
        eq([result.fetchall() for result in cursor.results()], [[("row 7",)], [("row 9",)]])
    eq(query("SELECT count(*), sum(n) FROM many"), [(998, 499484)])


@step("pipeline: results arrive in order, an error undoes everything since the last Sync")
def pipeline() -> None:
    query("CREATE TABLE piped (n int NOT NULL)")
    with connect() as conn:
        with conn.pipeline():
            conn.execute("INSERT INTO piped VALUES (%s)", [1])
            cursors = [conn.execute("SELECT n + %s FROM piped", [n]) for n in range(3)]
        eq([cursor.fetchone() for cursor in cursors], [(1,), (2,), (3,)])
        with refused("23502"), conn.pipeline():
            for n in (2, None, 3):
                conn.execute("INSERT INTO piped VALUES (%s)", [n])
        eq(conn.execute("SELECT n FROM piped").fetchall(), [(1,)])


@step("named cursors, two at once, and WITH HOLD")
def named_cursors() -> None:
    with connect(autocommit=False) as conn:
        with conn.cursor("one") as one, conn.cursor("two", binary=True) as two:
            one.execute(sent("SELECT id FROM orders WHERE id > %s ORDER BY id"), [1])
            two.execute(sent("SELECT * FROM orders ORDER BY id"))
            eq((one.fetchmany(2), two.fetchmany(3)), ([(2,), (3,)], ORDERS[:3]))
            one.scroll(2)
            eq((one.fetchall(), list(two)), ([(6,), (7,), (8,)], ORDERS[3:]))
        with conn.cursor("kept", withhold=True) as kept:
            kept.execute(sent("SELECT id FROM orders ORDER BY id DESC"))
            conn.commit()
            eq(kept.fetchmany(2), [(8,), (7,)])


@step("COPY in and out, text and binary")
def copy() -> None:
    for form in ("text", "binary"):
        with connect() as conn, conn.cursor() as cursor:
            cursor.execute(f"CREATE TABLE copied_{form} (LIKE kinds)")
            with cursor.copy(sent(f"COPY copied_{form} FROM STDIN (FORMAT {form})")) as stream:
                stream.set_types([25 if oid == 1042 else oid for oid in KIND_OIDS])  # char(n) travels as text
                for row in KIND_ROWS:
                    stream.write_row(row)
            eq(cursor.rowcount, 2)
            out = f"COPY (SELECT * FROM copied_{form} ORDER BY id) TO STDOUT (FORMAT {form})"
            with cursor.copy(sent(out)) as stream:
                stream.set_types(KIND_OIDS)
                eq(list(stream.rows()), KIND_ROWS)


@step("a COPY the client abandons loads nothing")
def copy_abandoned() -> None:
    with connect() as conn, conn.cursor() as cursor:
        cursor.execute("CREATE TABLE abandoned (n int)")
        try:
            with cursor.copy(sent("COPY abandoned FROM STDIN")) as stream:
                stream.write("1\n2\n")
                raise EOFError
        except EOFError:
            eq(cursor.execute("SELECT count(*) FROM abandoned").fetchone(), (0,))


@step("cancel and statement_timeout leave the connection usable")
def cancel() -> None:
    with connect() as conn:
        started = time.monotonic()
        threading.Timer(1, conn.cancel_safe).start()
        with refused("57014"):
            conn.execute("SELECT pg_sleep(20)")
        conn.execute("SET statement_timeout = '300ms'")
        with refused("57014"):
            conn.execute("SELECT pg_sleep(20)")
        conn.execute("RESET statement_timeout")
        eq(
            (conn.execute("SELECT count(*) FROM orders").fetchone(), time.monotonic() - started < 15),
            ((8,), True),
        )


@step("nested transactions")
def nested() -> None:
    query("CREATE TABLE nested (n int NOT NULL)")
    with connect() as conn, conn.transaction():
        conn.execute("INSERT INTO nested VALUES (1)")
        with conn.transaction():
            conn.execute("UPDATE nested SET n = 10")
            conn.execute("CREATE TABLE undone (n int)")
            raise psycopg.Rollback
        with refused("23502"), conn.transaction():
            conn.execute("INSERT INTO nested VALUES (NULL)")
        with conn.transaction():
            conn.execute("INSERT INTO nested SELECT n + 1 FROM nested")
    eq((numbers("nested"), query("SELECT to_regclass('undone')")), ([1, 2], [(None,)]))


@step("a failed transaction refuses work and COMMIT rolls it back")
def failed_transaction() -> None:
    query("CREATE TABLE doomed (n int)")
    with connect(autocommit=False) as conn:
        conn.execute("INSERT INTO doomed VALUES (1)")
        eq(conn.info.transaction_status, TransactionStatus.INTRANS)
        with refused("42P01"):
            conn.execute("SELECT * FROM missing")
        eq(conn.info.transaction_status, TransactionStatus.INERROR)
        with refused("25P02"):
            conn.execute("SELECT 1")
        eq(conn.execute("COMMIT").statusmessage, "ROLLBACK")
    eq(numbers("doomed"), [])


@step("others see only commits; READ COMMITTED moves on, REPEATABLE READ does not")
def isolation() -> None:
    query("CREATE TABLE watched (n int)")
    count = "SELECT count(*) FROM watched"
    with connect(False) as writer, connect(False) as fresh, connect(False) as frozen:
        frozen.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        frozen.read_only = True
        writer.execute("INSERT INTO watched VALUES (1)")
        eq([conn.execute(count).fetchone() for conn in (writer, fresh, frozen)], [(1,), (0,), (0,)])
        writer.commit()
        eq([conn.execute(count).fetchone() for conn in (fresh, frozen)], [(1,), (0,)])
        with refused("25006"):
            frozen.execute("DELETE FROM watched")


@step("four connections append to one table at once")
def concurrent_appends() -> None:
    query("CREATE TABLE appended (n int)")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(query, [f"INSERT INTO appended VALUES ({n})" for n in range(20)]))
    eq(numbers("appended"), list(range(20)))


@step("SET is undone by rollback, SET LOCAL by commit")
def settings() -> None:
    with connect(autocommit=False) as conn:
        show = "SELECT c_tstz::text FROM kinds WHERE id = 1"
        conn.execute("SET TIME ZONE 'America/New_York'")
        eq(conn.execute(show).fetchone(), ("2024-06-01 06:00:00-04",))
        eq(conn.info.parameter_status("TimeZone"), "America/New_York")
        conn.rollback()
        eq(conn.execute(show).fetchone(), ("2024-06-01 10:00:00+00",))
        conn.execute("SET LOCAL TimeZone = 'Asia/Kolkata'")
        eq(conn.execute(show).fetchone(), ("2024-06-01 15:30:00+05:30",))
        conn.commit()
        eq(conn.execute(show).fetchone(), ("2024-06-01 10:00:00+00",))


@step("errors carry their SQLSTATE, notices arrive")
def errors() -> None:
    with connect() as conn:
        for code, sql in {
            "42601": "SELEC 1",
            "42P07": "CREATE TABLE orders (n int)",
            "42883": "SELECT no_such_function(1)",
            "42803": "SELECT region, qty FROM orders GROUP BY region",
            "22003": "SELECT c_int4 + 1 FROM kinds",
            "22001": "INSERT INTO kinds (c_varchar) VALUES ('eleven long')",
            "22P02": "SELECT customer::int FROM orders",
        }.items():
            with refused(code):
                conn.execute(sql)
        notices: list[str | None] = []
        conn.add_notice_handler(lambda notice: notices.append(notice.severity))
        conn.execute("DROP TABLE IF EXISTS missing")
        has(notices, "NOTICE")


main(query, "orders", "kinds")
