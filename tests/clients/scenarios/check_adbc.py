"""ADBC, alone and under polars: Arrow data through binary COPY."""

from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import polars as pl
import pyarrow as pa
from adbc_driver_postgresql import dbapi
from expected import JSON_TEXT, KINDS, ORDER_COLUMNS, at
from harness import DATABASE, SCHEMA, URL, eq, main, sent, step


def connect() -> Any:
    conn = dbapi.connect(URL)
    conn.adbc_current_db_schema = SCHEMA
    return conn


def query(sql: str) -> list[Any]:
    with connect() as conn, conn.cursor() as cursor:
        rows = []
        if sql.startswith("SELECT"):
            rows = cursor.execute(sent(sql)).fetchall()
        else:
            cursor.executescript(sent(sql))
        conn.commit()
        return rows


@step("every type arrives as Arrow")
def kinds() -> None:
    with connect() as conn, conn.cursor() as cursor:
        table = cursor.execute(sent("SELECT * FROM kinds ORDER BY id")).fetch_arrow_table()
    first, second = table.to_pylist()
    want = KINDS | JSON_TEXT | {"c_dec": "-12345.678", "c_num": "1234567.0625", "c_uuid": KINDS["c_uuid"].bytes}
    eq(
        first | {"c_uuid": getattr(first["c_uuid"], "bytes", first["c_uuid"])},
        want | {"c_interval": (0, 3, 14706 * 10**9)},
    )
    eq(set(second.values()), {2, None})
    eq(
        [str(table[name].type) for name in ("c_int2", "c_float4", "c_tstz")],
        ["int16", "float", "timestamp[us, tz=UTC]"],
    )


@step("bound parameters")
def parameters() -> None:
    with connect() as conn, conn.cursor() as cursor:
        cursor.execute(sent("SELECT id FROM orders WHERE customer = $1 AND qty < $2 ORDER BY id"), ("ada", 2))
        eq(cursor.fetchall(), [(1,), (7,)])


@step("get_objects, get_table_schema and execute_schema")
def metadata() -> None:
    with connect() as conn, conn.cursor() as cursor:
        catalogs = conn.adbc_get_objects(catalog_filter=DATABASE, db_schema_filter=SCHEMA).read_all().to_pylist()
        tables = {t["table_name"]: t for t in catalogs[0]["catalog_db_schemas"][0]["db_schema_tables"]}
        eq(
            {n: t["table_type"] for n, t in tables.items()},
            {"orders": "table", "kinds": "table", "region_totals": "view"},
        )
        eq([column["column_name"] for column in tables["orders"]["table_columns"]], ORDER_COLUMNS)
        eq(conn.adbc_get_table_schema("orders", db_schema_filter=SCHEMA).names, ORDER_COLUMNS)
        eq(
            cursor.adbc_execute_schema(sent("SELECT count(*), min(qty) FROM orders")).types,
            [pa.int64(), pa.int16()],
        )


@step("ingest 200,000 rows: create, append, replace")
def ingest() -> None:
    table = pa.table({"n": range(100_000), "label": [f"row {n % 7}" for n in range(100_000)]})
    with connect() as conn, conn.cursor() as cursor:
        for mode in ("create", "append"):
            eq(cursor.adbc_ingest("bulk", table, mode=mode), 100_000)
            conn.commit()
        back = cursor.execute(sent("SELECT * FROM bulk")).fetch_arrow_table()
        eq(back.sort_by("n").equals(pa.concat_tables([table, table]).sort_by("n")), True)
        cursor.adbc_ingest("bulk", table.slice(0, 3).select(["n"]), mode="replace")
        conn.commit()
    eq(query("SELECT * FROM bulk ORDER BY n"), [(0,), (1,), (2,)])


@step("ingest into a temporary table and join it")
def temporary() -> None:
    with connect() as conn, conn.cursor() as cursor:
        cursor.adbc_ingest("wanted", pa.table({"id": [5, 8, 99]}), temporary=True)
        cursor.execute(sent("SELECT customer FROM orders JOIN wanted USING (id) ORDER BY id"))
        eq(cursor.fetchall(), [("Zoë",), ("cy",)])


@step("polars write_database and read_database_uri")
def polars() -> None:
    frame = pl.DataFrame(
        {
            "id": [1, 2],
            "ratio": [0.5, None],
            "name": ["Zoë", None],
            "day": [date(2024, 2, 29), None],
            "local": [at("2024-01-01 01:02:03.456789"), None],
            "instant": [datetime(2024, 6, 1, 10, tzinfo=UTC), None],
            "tags": [[1, 2], []],
            "price": [Decimal("-12.50"), None],
        }
    )
    eq(frame.write_database(f"{SCHEMA}.from_polars", URL, engine="adbc"), 2)
    back = pl.read_database_uri(sent(f"SELECT * FROM {SCHEMA}.from_polars ORDER BY id"), URL, engine="adbc")
    eq(back.drop("price").to_dicts(), frame.drop("price").to_dicts())
    eq(query("SELECT price::float8 FROM from_polars ORDER BY id"), [(-12.5,), (None,)])


main(query, "orders", "kinds")
