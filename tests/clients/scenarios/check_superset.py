"""Apache Superset through its REST API: connect, explore, query and chart."""

import io
import json
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any

import prison
import psycopg2
import sqlalchemy as sa
from expected import KINDS, ORDER_COLUMNS, ORDERS, at
from harness import DATABASE, SCHEMA, URL, eq, has, main, sent, step
from superset_setup import LOGIN, TEMPLATE, configure

SOURCE = {"database_name": "Tarn", "sqlalchemy_uri": URL}
REVENUE = {
    "expressionType": "SIMPLE",
    "aggregate": "SUM",
    "column": {"column_name": "amount"},
    "label": "revenue",
}
SECONDS = {
    "PT1S": 1,
    "PT5S": 5,
    "PT30S": 30,
    "PT1M": 60,
    "PT5M": 300,
    "PT10M": 600,
    "PT15M": 900,
    "PT30M": 1800,
}
SECONDS |= {"PT1H": 3600, "P1D": 86400, "P1W": 7 * 86400}
MONTHS = {"P1M": 1, "P3M": 3, "P1Y": 12}


def query(sql: str) -> list[Any]:
    with closing(psycopg2.connect(URL)) as conn, conn, conn.cursor() as cursor:
        cursor.execute(f"SET search_path TO {SCHEMA}")
        cursor.execute(sent(sql))
        return cursor.fetchall() if cursor.description else []


@cache
def superset() -> tuple[Any, dict[str, str]]:
    shutil.copyfile(TEMPLATE, TEMPLATE.name)
    configure(Path.cwd())
    from superset.app import create_app  # reads its settings on import

    def remember(conn: Any, _cursor: Any, sql: str, *_: Any) -> None:
        if conn.dialect.name == "postgresql":
            sent(sql)

    sa.event.listen(sa.engine.Engine, "before_cursor_execute", remember)
    app = create_app()
    login = {"username": LOGIN, "password": LOGIN, "provider": "db"}
    token = app.test_client().post("/api/v1/security/login", json=login).json["access_token"]
    return app, {"Authorization": f"Bearer {token}"}


def api(path: str, body: Any = None, *, status: tuple[int, ...] = (200, 201), **options: Any) -> Any:
    app, headers = superset()
    method = "GET" if body is None and "data" not in options else "POST"
    reply = app.test_client().open(f"/api/v1/{path}", method=method, json=body, headers=headers, **options)
    if reply.status_code not in status:
        raise AssertionError(f"{path} answered {reply.status_code}: {reply.text}")
    return reply.json


@cache
def database() -> int:
    return int(api("database/", SOURCE | {"allow_ctas": True, "allow_dml": True, "allow_file_upload": True})["id"])


@cache
def dataset(name: str, sql: str | None = None) -> int:
    return int(api("dataset/", {"database": database(), "schema": SCHEMA, "table_name": name, "sql": sql})["id"])


def sql_lab(sql: str, status: tuple[int, ...] = (200,), **options: Any) -> Any:
    body = {"database_id": database(), "schema": SCHEMA, "sql": sent(sql), "runAsync": False}
    return api("sqllab/execute/", body | options, status=status)


def chart(source: int, **spec: Any) -> list[tuple[Any, ...]]:
    body = {"datasource": {"id": source, "type": "table"}, "force": True, "queries": [spec]}
    sent(api("chart/data", body | {"result_type": "query"})["result"][0].get("query"))
    (result,) = api("chart/data", body)["result"]
    sent(result["query"])
    return [tuple(row.values()) for row in result["data"]]


def axis(grain: str, column: str = "placed_at") -> dict[str, str]:
    return {
        "columnType": "BASE_AXIS",
        "expressionType": "SQL",
        "sqlExpression": column,
        "label": column,
        "timeGrain": grain,
    }


def millis(moment: datetime) -> float:
    return moment.replace(tzinfo=UTC).timestamp() * 1000


@step("test the connection and add the database")
def add_database() -> None:
    eq(api("database/test_connection/", SOURCE), {"message": "OK"})
    eq(api(f"database/{database()}")["result"]["backend"], "postgresql")


@step("list catalogs, schemas and tables")
def listing() -> None:
    has(api(f"database/{database()}/catalogs/")["result"], DATABASE)
    has(api(f"database/{database()}/schemas/")["result"], SCHEMA, "public")
    found = api(f"database/{database()}/tables/?q={prison.dumps({'schema_name': SCHEMA})}")["result"]
    eq({t["value"]: t["type"] for t in found}, {"kinds": "table", "orders": "table", "region_totals": "view"})


@step("table metadata and its preview query")
def table_metadata() -> None:
    meta = api(f"database/{database()}/table_metadata/?name=orders&schema={SCHEMA}")
    eq([column["name"] for column in meta["columns"]], ORDER_COLUMNS)
    eq((meta["columns"][3]["longType"], meta["columns"][3]["comment"]), ("NUMERIC(10, 2)", "Gross, in euros"))
    eq((meta["comment"], meta["indexes"], meta["foreignKeys"]), ("One row per order", [], []))
    eq(len(sql_lab(meta["selectStar"])["data"]), 8)


@step("create datasets, with temporal columns recognised")
def datasets() -> None:
    columns = api(f"dataset/{dataset('kinds')}")["result"]["columns"]
    eq({column["column_name"] for column in columns}, set(KINDS))
    has({column["column_name"] for column in columns if column["is_dttm"]}, "c_date", "c_ts", "c_tstz")
    eq(api(f"dataset/{dataset('orders')}")["result"]["main_dttm_col"], "placed_at")


@step("SQL Lab: a query with a row limit, every type, and an error")
def lab_queries() -> None:
    result = sql_lab("SELECT customer, sum(qty) AS units FROM orders GROUP BY 1 ORDER BY 2 DESC, 1", queryLimit=2)
    eq(result["data"], [{"customer": "bo", "units": 5}, {"customer": "ada", "units": 4}])
    (row,) = sql_lab("SELECT * FROM kinds WHERE id = 1")["data"]
    eq((row["c_int8"], row["c_text"], row["c_date"]), ("9007199254740993", KINDS["c_text"], "1999-12-31"))
    has(json.dumps(sql_lab("SELECT nope FROM orders", status=(400, 500))["errors"]), "nope")


@step("SQL Lab: CREATE TABLE AS")
def lab_ctas() -> None:
    sql_lab("SELECT id FROM orders WHERE paid", select_as_cta=True, ctas_method="TABLE", tmp_table_name="saved")
    eq(query("SELECT count(*), sum(id) FROM saved"), [(5, 20)])


@step("SQL Lab: the Stop button ends a running query")
def lab_stop() -> None:
    slow = f"""SELECT max(md5((a * 10000 + b)::text)) AS {SCHEMA}
               FROM generate_series(1, 10000) a, generate_series(1, 10000) b"""
    running = f"""SELECT count(*) FROM pg_stat_activity
                  WHERE state = 'active' AND query ILIKE '%md5%{SCHEMA}%' AND pid <> pg_backend_pid()"""

    def settles_at(count: int, seconds: int) -> None:
        deadline = time.monotonic() + seconds
        while (found := query(running)) != [(count,)] and time.monotonic() < deadline:
            time.sleep(0.1)
        eq(found, [(count,)])

    database()
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(sql_lab, slow, (200, 400, 500), client_id="stopme")
        settles_at(1, 30)
        api("query/stop", {"client_id": "stopme"})
        settles_at(0, 5)
        eq(reply.result(timeout=30).get("data"), None)


def time_grain(grain: str) -> None:
    def floor(moment: datetime) -> datetime:
        if grain in SECONDS:
            return moment - (moment - at("2024-01-01")) % timedelta(seconds=SECONDS[grain])  # from a Monday
        return at(f"{moment.year}-{moment.month - (moment.month - 1) % MONTHS[grain]:02}-01")

    want = Counter(millis(floor(row[6])) for row in ORDERS)
    eq(sorted(chart(dataset("orders"), columns=[axis(grain)], metrics=["count"])), sorted(want.items()))


for each in SECONDS | MONTHS:
    step(f"chart: time grain {each}")(partial(time_grain, each))


@step("chart: grains and time ranges on date and timestamptz columns")
def other_time_types() -> None:
    for column, start in {"c_date": "1999-12-01", "c_tstz": "2024-06-01"}.items():
        during = [{"col": column, "op": "TEMPORAL_RANGE", "val": "1999-12-31 : 2024-06-01T10:00:01"}]
        found = chart(dataset("kinds"), columns=[axis("P1M", column)], metrics=["count"], filters=during)
        eq(found, [(millis(at(start)), 1)])


@step("chart: filters")
def filters() -> None:
    for column, operator, value, ids in [
        ("region", "IN", ["east", None], [5, 6]),
        ("region", "NOT IN", ["north", "south"], [5]),
        ("customer", "==", "o'neil", [6]),
        ("customer", "ILIKE", "zo%", [5]),
        ("amount", ">=", 42, [4, 5]),
        ("amount", "IS NULL", None, [6]),
        ("paid", "IS FALSE", None, [3, 7]),
        ("placed_at", "TEMPORAL_RANGE", "2024-02-01 : 2024-04-01T12:00:00", [3, 4]),
    ]:
        chosen = [{"col": column, "op": operator, "val": value}]
        eq(
            [n for (n,) in chart(dataset("orders"), columns=["id"], filters=chosen, orderby=[["id", True]])],
            ids,
        )


@step("chart: aggregates, custom SQL, HAVING and paging")
def aggregates() -> None:
    metrics = [REVENUE | {"aggregate": name, "label": name} for name in ("AVG", "MAX", "COUNT_DISTINCT")]
    median = "percentile_cont(0.5) WITHIN GROUP (ORDER BY amount)"
    metrics.append({"expressionType": "SQL", "sqlExpression": median, "label": "Median (€)"})
    spec = {
        "columns": ["region"],
        "metrics": metrics,
        "extras": {"having": "count(*) > 1", "where": "qty > 0"},
    }
    found = chart(dataset("orders"), **spec, orderby=[[REVENUE, False]], row_limit=5, row_offset=1)
    eq(found, [("north", 12.75, 20, 3, 10.5)])


@step("chart: series limit")
def series_limit() -> None:
    spec = {"columns": [axis("P1Y"), "customer"], "series_columns": ["customer"], "metrics": [REVENUE]}
    found = chart(dataset("orders"), **spec, series_limit=2, series_limit_metric="count", order_desc=True)
    first, second = millis(at("2024-01-01")), millis(at("2025-01-01"))
    eq(sorted(found), [(first, "ada", 30.5), (first, "bo", 105.25), (second, "ada", 7.75)])


@step("a virtual dataset, and values for a filter box")
def virtual() -> None:
    source = dataset("big", f'SELECT upper(region) AS "Area", amount FROM {SCHEMA}.orders WHERE amount > 10')
    eq(
        sorted(chart(source, columns=["Area"], metrics=[REVENUE])),
        [("EAST", 42), ("NORTH", 30.5), ("SOUTH", 100)],
    )
    eq(sorted(api(f"datasource/table/{source}/column/Area/values/")["result"]), ["EAST", "NORTH", "SOUTH"])


@step("upload a CSV file")
def upload() -> None:
    file = (io.BytesIO(b"name,score,day\nada,1.5,2024-02-29\nbo,,2024-03-01\n"), "scores.csv")
    form = {"type": "csv", "file": file, "table_name": "scores", "schema": SCHEMA, "column_dates": "day"}
    api(f"database/{database()}/upload/", data=form)
    eq(
        query("SELECT * FROM scores ORDER BY name"),
        [("ada", 1.5, at("2024-02-29")), ("bo", None, at("2024-03-01"))],
    )


main(query, "orders", "kinds", seconds=120)
