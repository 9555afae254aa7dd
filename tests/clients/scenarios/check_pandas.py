"""pandas over SQLAlchemy: read_sql and to_sql."""

import pandas as pd
import sqlalchemy as sa
from alchemy import engine, engine_for, query
from expected import ORDER_COLUMNS, ORDERS
from harness import SCHEMA, eq, main, step

FRAME = pd.DataFrame(
    {
        "id": [1, 2, 3],
        "Unit Price": [1.5, None, -0.25],
        "order": ["a", None, "ü'"],
        "flag": [True, False, True],
        "seen": pd.to_datetime(["2024-01-01 01:02:03.5", None, "1969-07-20 20:17:40.0"]),
        "seen_utc": pd.to_datetime(["2024-06-01 12:00+02:00", None, "2024-12-01 00:00+00:00"], utc=True),
    }
)


@step("read_sql with parameters")
def read_query() -> None:
    sql = sa.text(f"SELECT region, sum(amount) AS total FROM {SCHEMA}.orders WHERE qty < :n GROUP BY 1 ORDER BY 1")
    frame = pd.read_sql(sql, engine, params={"n": 3}).dropna()
    eq(frame.to_dict("list"), {"region": ["north", "south"], "total": [38.25, 5.26]})


@step("read_sql_table, of a table and of a view")
def read_table() -> None:
    frame = pd.read_sql_table("orders", engine, schema=SCHEMA).sort_values("id")
    eq((list(frame.columns), list(frame["placed_at"])), (ORDER_COLUMNS, [row[6] for row in ORDERS]))
    eq(sorted(pd.read_sql_table("region_totals", engine, schema=SCHEMA)["n"]), [1, 1, 3, 3])


@step("read_sql of a plain string, in chunks")
def read_chunks() -> None:
    with engine.connect() as conn:
        chunks = pd.read_sql(f"SELECT id FROM {SCHEMA}.orders ORDER BY id", conn, chunksize=5)
        eq([list(chunk["id"]) for chunk in chunks], [[1, 2, 3, 4, 5], [6, 7, 8]])


@step("to_sql with mixed-case and reserved names")
def write() -> None:
    for name, target in {"Frame Three": engine, "Frame Two": engine_for("psycopg2")}.items():
        FRAME.to_sql(name, target, schema=SCHEMA, index=False)
        back = pd.read_sql_table(name, target, schema=SCHEMA).sort_values("id", ignore_index=True)
        pd.testing.assert_frame_equal(back, FRAME, check_dtype=False)


@step("to_sql append, then replace with other columns")
def append_and_replace() -> None:
    for _ in range(2):
        FRAME.to_sql("kept", engine, schema=SCHEMA, index=False, if_exists="append")
    eq(query("SELECT count(*), count(seen) FROM kept"), [(6, 4)])
    pd.DataFrame({"id": ["now text"]}).to_sql("kept", engine, schema=SCHEMA, index=False, if_exists="replace")
    eq(query("SELECT * FROM kept"), [("now text",)])


@step("to_sql with 40,000 parameters in one statement")
def wide_insert() -> None:
    frame = pd.DataFrame({f"c{n}": range(n, n + 10_000) for n in range(4)})
    frame.to_sql("wide", engine, schema=SCHEMA, index=False, method="multi")
    eq(query("SELECT count(*), sum(c0), min(c3) FROM wide"), [(10_000, 49_995_000, 3)])


main(query, "orders")
