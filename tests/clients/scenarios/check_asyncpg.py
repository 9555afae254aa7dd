"""asyncpg: binary throughout, and it trusts the server to infer every parameter's type."""

import asyncio
import io
import json
from collections.abc import Awaitable, Callable
from decimal import Decimal
from typing import Any

import asyncpg
from expected import JSON_TEXT, KIND_OIDS, KIND_ROWS, KINDS, ORDERS, at
from harness import SCHEMA, URL, Step, eq, main, refused, sent, step

Work = Callable[[asyncpg.Connection], Awaitable[Any]]
ROWS = [tuple((KINDS | JSON_TEXT).values()), KIND_ROWS[1]]
SETTINGS = {"search_path": SCHEMA}


async def connected(work: Work) -> Any:
    conn = await asyncpg.connect(URL, server_settings=SETTINGS, timeout=10)
    conn.add_query_logger(lambda record: sent(record.query))
    try:
        return await work(conn)
    finally:
        await conn.close(timeout=10)


def astep(name: str) -> Callable[[Work], Step]:
    return lambda work: step(name)(lambda: asyncio.run(connected(work)))


async def rows(conn: asyncpg.Connection, sql: str, *values: Any) -> list[tuple[Any, ...]]:
    return [tuple(record) for record in await conn.fetch(sent(sql), *values)]


@astep("every type in and out")
async def kinds(conn: asyncpg.Connection) -> None:
    eq(conn.get_server_version().major, 18)
    eq(await rows(conn, "SELECT * FROM kinds ORDER BY id"), ROWS)
    await conn.execute("CREATE TABLE bound (LIKE kinds)")
    marks = ", ".join(f"${n + 1}" for n in range(len(KINDS)))
    insert = await conn.prepare(sent(f"INSERT INTO bound VALUES ({marks})"))
    eq([kind.oid for kind in insert.get_parameters()], KIND_OIDS)
    await insert.executemany(ROWS)
    eq(await rows(conn, "SELECT * FROM bound ORDER BY id"), ROWS)


@astep("parameter types are inferred from context")
async def inference(conn: asyncpg.Connection) -> None:
    sql = """SELECT id, coalesce(region, $1) AS region, amount * $2 AS scaled FROM orders
             WHERE customer LIKE $3 AND placed_at BETWEEN $4 AND $5 AND qty IN ($6, 9) ORDER BY id LIMIT $7"""
    statement = await conn.prepare(sent(sql))
    types = ["text", "numeric", "text", "timestamp", "timestamp", "int2", "int8"]
    eq([kind.name.replace("int4", "int2") for kind in statement.get_parameters()], types)
    eq(
        [(c.name, c.type.name) for c in statement.get_attributes()][1:],
        [("region", "text"), ("scaled", "numeric")],
    )
    found = await statement.fetch("?", Decimal(2), "%", at("2024-02-01"), at("2025-01-01"), 1, 5)
    eq([tuple(row) for row in found], [(3, "south", Decimal("10.5")), (6, "?", None)])


@astep("arrays, which make the driver introspect pg_type")
async def arrays(conn: asyncpg.Connection) -> None:
    eq(
        await rows(conn, "SELECT customer FROM orders WHERE id = ANY($1) ORDER BY id", [5, 8]),
        [("Zoë",), ("cy",)],
    )
    for name, column in {
        "int8": "c_int8",
        "numeric": "c_dec",
        "uuid": "c_uuid",
        "timestamptz": "c_tstz",
    }.items():
        eq(await conn.fetchval(sent(f"SELECT $1::{name}[]"), [KINDS[column], None]), [KINDS[column], None])
    eq(await conn.fetchval("SELECT array_agg(id ORDER BY id DESC) FROM orders WHERE NOT paid"), [7, 3])
    pairs = await rows(conn, "SELECT * FROM unnest($1::int[], $2::text[]) ORDER BY 1", [1, 2], ["a", "b"])
    eq(pairs, [(1, "a"), (2, "b")])


@astep("set_type_codec for jsonb")
async def codec(conn: asyncpg.Connection) -> None:
    await conn.set_type_codec("jsonb", encoder=json.dumps, decoder=json.loads, schema="pg_catalog")
    eq(await rows(conn, "SELECT c_jsonb -> 'k' FROM kinds WHERE c_jsonb @> $1", {"a": None}), [({"n": 2},)])


@astep("copy_records_to_table and copy_from_query")
async def copy(conn: asyncpg.Connection) -> None:
    await conn.execute("CREATE TABLE copied (LIKE kinds)")
    eq(await conn.copy_records_to_table("copied", schema_name=SCHEMA, records=ROWS), "COPY 2")
    eq(await rows(conn, "SELECT * FROM copied ORDER BY id"), ROWS)
    records = [(n, str(n)) for n in range(50_000)]
    eq(await conn.copy_records_to_table("copied", columns=["id", "c_text"], records=records), "COPY 50000")
    out = io.BytesIO()
    await conn.copy_from_query("SELECT id, c_text FROM copied WHERE id = $1", 49_999, output=out, format="csv")
    eq(out.getvalue(), b"49999,49999\n")


@astep("executemany is all or nothing")
async def executemany(conn: asyncpg.Connection) -> None:
    await conn.execute("CREATE TABLE many (n int NOT NULL)")
    await conn.executemany("INSERT INTO many VALUES ($1)", [(n,) for n in range(500)])
    with refused("23502"):
        await conn.executemany("INSERT INTO many VALUES ($1)", [(1,), (None,), (2,)])
    eq(await conn.fetchval("SELECT count(*) FROM many"), 500)


@astep("fetchrow and cursors suspend their portals")
async def portals(conn: asyncpg.Connection) -> None:
    eq(tuple(await conn.fetchrow("SELECT * FROM orders ORDER BY id")), ORDERS[0])
    async with conn.transaction(isolation="repeatable_read", readonly=True):
        eq([tuple(row) async for row in conn.cursor("SELECT * FROM orders ORDER BY id", prefetch=3)], ORDERS)
        cursor = await conn.cursor("SELECT id FROM orders ORDER BY id")
        eq(await cursor.forward(5), 5)
        eq(await conn.fetchval("SELECT 42"), 42)
        eq([row["id"] for row in await cursor.fetch(9)], [6, 7, 8])


@astep("a cached statement recovers after the table changes shape")
async def stale_statement(conn: asyncpg.Connection) -> None:
    await conn.execute("CREATE TABLE shifting AS SELECT 1 AS a")
    eq(await rows(conn, "SELECT * FROM shifting"), [(1,)])
    await conn.execute("ALTER TABLE shifting ADD COLUMN b text")
    eq(await rows(conn, "SELECT * FROM shifting"), [(1, None)])


@astep("a timeout cancels the query")
async def timeout(conn: asyncpg.Connection) -> None:
    try:
        await conn.execute("SELECT pg_sleep(30)", timeout=0.5)
    except TimeoutError:
        eq(await asyncio.wait_for(conn.fetchval("SELECT count(*) FROM orders"), 10), 8)
    else:
        raise AssertionError("pg_sleep(30) returned at once")


@astep("a pool resets connections between users")
async def pooled(_conn: asyncpg.Connection) -> None:
    async with asyncpg.create_pool(URL, min_size=1, max_size=1, server_settings=SETTINGS) as pool:
        async with pool.acquire() as conn:
            sent(conn.get_reset_query())
            await conn.execute("SET search_path TO public")
        eq(await pool.fetchval("SELECT count(*) FROM orders"), 8)


main(lambda sql: asyncio.run(connected(lambda conn: rows(conn, sql))), "orders", "kinds")
