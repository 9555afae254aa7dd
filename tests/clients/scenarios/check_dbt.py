"""dbt-postgres with four threads: two days in the life of the project in fixtures/dbt."""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections import Counter
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import psycopg2
from expected import at
from harness import DATABASE, HOST, PORT, SCHEMA, URL, USER, eq, main, sent, step

PROJECT = Path(os.environ["CHECK_FIXTURES"]) / "dbt"
MODELS = 11  # not counting the ephemeral one


def query(sql: str) -> list[Any]:
    with closing(psycopg2.connect(URL)) as conn, conn, conn.cursor() as cursor:
        cursor.execute(f"SET search_path TO {SCHEMA}")
        cursor.execute(sent(sql))
        return cursor.fetchall() if cursor.description else []


def columns(table: str) -> list[str]:
    sql = f"""SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
              WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attname"""
    return [column for (column,) in query(sql)]


def artifact(name: str) -> Any:
    return json.loads(Path(f"target/{name}.json").read_text())


def dbt(*args: str, delivery: int = 1, results: str = "run_results") -> Counter[str]:
    """Run dbt and count its results by status; a database error raises, with the SQL that caused it."""
    target = {"type": "postgres", "host": HOST, "port": PORT, "user": USER, "password": "", "retries": 0}
    target |= {"dbname": DATABASE, "schema": SCHEMA, "threads": 4}
    Path("profiles.yml").write_text(json.dumps({"lakeshop": {"target": "t", "outputs": {"t": target}}}))
    Path(f"target/{results}.json").unlink(missing_ok=True)
    here = Path.cwd()
    env = os.environ | {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_VERSION_CHECK": "false"}
    env |= {
        "DBT_PROJECT_DIR": str(PROJECT),
        "DBT_PROFILES_DIR": str(here),
        "DBT_LOG_PATH": str(here / "logs"),
    }
    env |= {"DBT_TARGET_PATH": str(here / "target"), "DBT_LOG_FORMAT": "json", "DBT_LOG_LEVEL": "debug"}
    command = [str(Path(sys.prefix) / "bin/dbt"), *args, "--vars", f"delivery: {delivery}"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        latest: dict[str, str] = {}
        errors: list[str] = []
        for event in (json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")):
            info = event["info"]
            if info["name"] == "SQLQuery":
                latest[info["thread"]] = re.sub(r"/\*.*?\*/|--.*", "", event["data"]["sql"])
            elif "Postgres error" in info["msg"] or info["level"] == "error":
                if not errors and info["thread"] in latest:
                    sent(latest[info["thread"]])
                errors.append(info["msg"])
        raise AssertionError(f"dbt {' '.join(args)}: {' | '.join(errors[:4]) or done.stderr}")
    return Counter(r["status"] for r in artifact(results)["results"] if not r["unique_id"].startswith("operation"))


@step("seed")
def seed() -> None:
    eq(dbt("seed"), {"success": 2})
    eq(query("SELECT count(*), sum(amount) FROM raw_sales"), [(6, Decimal("111.75"))])
    eq(
        query("SELECT * FROM raw_shoppers WHERE NOT active"),
        [(2, 2, "O'Neil", None, False, date(2024, 3, 1))],
    )


@step("first run")
def first_run() -> None:
    eq(dbt("run"), {"success": MODELS})
    eq(
        {
            r["adapter_response"].get("rows_affected")
            for r in artifact("run_results")["results"]
            if "sales_" in r["unique_id"]
        },
        {3},
    )


@step("views and tables")
def first_contents() -> None:
    eq(
        query("SELECT * FROM shopper_totals ORDER BY id"),
        [(1, "Ada", 2, 30.5), (2, "O'Neil", 1, 5.25), (3, "Zoë", 0, 0)],
    )
    eq(query("SELECT * FROM best_shopper"), [("Ada", 30.5)])


@step("a model with an enforced contract")
def contract() -> None:
    eq(columns("contracted"), ["amount numeric(10,2)", "id integer", "status character varying(8)"])
    eq(query("SELECT id, status FROM contracted ORDER BY id"), [(1, "open"), (2, "open"), (3, "paid")])


@step("cross-database macros")
def macros() -> None:
    hashed = min(hashlib.md5(key).hexdigest() for key in (b"2", b"3"))
    eq(
        query("SELECT * FROM portable"),
        [("open+paid", 9, date(2024, 3, 31), at("2024-03-03 23:30"), hashed, "03", True)],
    )


@step("first snapshots")
def first_snapshots() -> None:
    eq(dbt("snapshot"), {"success": 2})
    for table in ("shoppers_by_time", "shoppers_by_check"):
        eq(query(f"SELECT count(DISTINCT dbt_scd_id), count(dbt_valid_to) FROM {table}"), [(3, 0)])


@step("data tests, a unit test and stored failures")
def tests() -> None:
    try:
        eq(dbt("test"), {"pass": 5, "warn": 1})
        eq(query(f"SELECT id FROM {SCHEMA}_audit.open_sales ORDER BY id"), [(1,), (2,)])
    finally:
        with closing(psycopg2.connect(URL)) as conn, conn:
            conn.cursor().execute(f"DROP SCHEMA IF EXISTS {SCHEMA}_audit CASCADE")


@step("source freshness")
def freshness() -> None:
    query("CREATE TABLE arrivals AS SELECT now() - interval '3 hours' AS loaded_at")
    eq(dbt("source", "freshness", results="sources"), {"warn": 1})
    eq(round(artifact("sources")["results"][0]["max_loaded_at_time_ago_in_s"] / 3600), 3)


@step("second build, over everything that exists")
def second_build() -> None:
    eq(dbt("build", "--exclude", "open_sales", delivery=2), {"success": MODELS + 4, "pass": 5})
    eq(query("SELECT count(*) FROM raw_sales"), [(6,)])
    eq(query("SELECT * FROM best_shopper"), [("Zoë", 40)])


@step("incremental: append")
def append() -> None:
    eq(
        query("SELECT id, delivery FROM sales_append ORDER BY 1, 2"),
        [(1, 1), (1, 2), (2, 1), (2, 2), (3, 1), (4, 2)],
    )


@step("incremental: delete+insert")
def delete_insert() -> None:
    eq(query("SELECT id, amount FROM sales_replace ORDER BY id"), [(1, 11), (2, 25), (3, 5.25), (4, 40)])


@step("incremental: merge with incremental_predicates")
def merge() -> None:
    want = [(1, 10.5, "open"), (1, 11, "paid"), (2, 25, "open"), (3, 5.25, "paid"), (4, 40, "open")]
    eq(query("SELECT id, amount, status FROM sales_merge ORDER BY 1, 2"), want)  # sale 1 is too old to match


@step("incremental: append_new_columns, and a varchar that widens")
def new_columns() -> None:
    eq(columns("sales_grow"), ["amount numeric(10,2)", "id integer", "label character varying(12)"])
    eq(
        query("SELECT label, amount FROM sales_grow WHERE id > 2 ORDER BY id"),
        [("paid", None), ("open today", 40)],
    )


@step("incremental: sync_all_columns adds, drops and retypes")
def sync_columns() -> None:
    eq(columns("sales_sync"), ["amount numeric(10,2)", "id integer", "shopper_id bigint"])
    eq(
        query("SELECT shopper_id, amount FROM sales_sync WHERE id > 2 ORDER BY id"),
        [(2, None), (3 * 10**10, 40)],
    )


@step("snapshots keep history")
def history() -> None:
    by_time = query("SELECT tier, dbt_valid_from, dbt_valid_to FROM shoppers_by_time WHERE id = 1 ORDER BY 2")
    eq(by_time, [("silver", at("2024-01-01"), at("2024-03-01")), ("gold", at("2024-03-01"), None)])
    by_check = query("SELECT id, tier, dbt_valid_to IS NULL FROM shoppers_by_check ORDER BY id, dbt_valid_from")
    eq(by_check, [(1, "silver", False), (1, "gold", True), (2, None, False), (3, "silver", True)])


@step("docs generate finds what persist_docs wrote")
def docs() -> None:
    dbt("docs", "generate", delivery=2)
    nodes = artifact("catalog")["nodes"]
    table, view = nodes["model.lakeshop.shopper_totals"], nodes["model.lakeshop.stg_sales"]
    eq(len(nodes), MODELS + 4)
    eq(
        [table["metadata"][k] for k in ("type", "owner", "comment")],
        ["BASE TABLE", USER, "Each shopper's spending; 100% of it"],
    )
    eq(table["columns"]["spent"], {"name": "spent", "index": 4, "type": "numeric", "comment": "Gross, in €"})
    eq((view["metadata"]["type"], view["columns"]["id"]["comment"]), ("VIEW", "Sale number"))


@step("--full-refresh")
def full_refresh() -> None:
    eq(
        dbt("build", "--full-refresh", "--exclude", "open_sales", delivery=2),
        {"success": MODELS + 4, "pass": 5},
    )
    eq(query("SELECT id, amount FROM sales_append ORDER BY id"), [(1, 11), (2, 25), (3, 5.25), (4, 40)])
    eq(query("SELECT id, status FROM sales_merge ORDER BY id"), [(1, "paid"), (2, "paid"), (4, "open")])
    eq(query("SELECT count(*) FROM shoppers_by_check"), [(4,)])


@step("hooks ran, and no working tables are left")
def leftovers() -> None:
    eq(query("SELECT count(DISTINCT invocation) >= 6, max(started) <= now() FROM run_log"), [(True, True)])
    names = [n for (n,) in query(f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{SCHEMA}'")]
    eq((len(names), [name for name in names if "__dbt_" in name]), (MODELS + 6, []))


main(query, seconds=180)
