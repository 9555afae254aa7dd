"""psql 18: looking around, moving files in and out, and running scripts."""

import re
from pathlib import Path

from expected import KIND_TYPES, ORDER_COLUMNS
from harness import DATABASE, PORT, SCHEMA, USER, eq, has, main, sent, step
from pgtools import Done, psql, query, tool


def script(text: str, *args: str, status: int = 0) -> Done:
    return psql(*args, "-f", "-", stdin=sent(text), status=status)


@step(r"\conninfo and the server version")
def conninfo() -> None:
    info = {row[0]: row[1] for row in query(r"\conninfo")}
    eq((info["Database"], info["Client User"], info["Server Port"]), (DATABASE, USER, str(PORT)))
    eq(info["Hot Standby"], "off")
    has(("on", "off"), info["Superuser"])
    eq(script(r"\echo :SERVER_VERSION_NUM").stdout[:2], "18")
    eq(query("SELECT version()")[0][0][:14], "PostgreSQL 18.")


@step(r"\l")
def databases() -> None:
    eq([row[2] for row in query(r"\l") if row[0] == DATABASE], ["UTF8"])


@step(r"\dn and \dn+")
def schemas() -> None:
    listed = query(r"\dn")
    has(listed, [SCHEMA, USER])
    eq({"pg_catalog", "information_schema"} & {row[0] for row in listed}, set())
    query(f"COMMENT ON SCHEMA {SCHEMA} IS 'Scratch space'")
    eq([row[-1] for row in query(rf"\dn+ {SCHEMA}")], ["Scratch space"])


@step(r"\du")
def roles() -> None:
    has([row[0] for row in query(r"\du")], USER)


@step(r"\dt, by search path and by pattern")
def tables() -> None:
    eq(query(r"\dt"), [[SCHEMA, "kinds", "table", USER], [SCHEMA, "orders", "table", USER]])
    eq([row[1] for row in query(rf"\dt {SCHEMA}.ord*")], ["orders"])


@step(r"\dt+")
def table_sizes() -> None:
    (row,) = query(r"\dt+ orders")
    eq((row[1], row[4], row[7]), ("orders", "permanent", "One row per order"))
    eq(re.sub(r"^[1-9]\d* (bytes|kB|MB)$", "a size", row[6]), "a size")


@step(r"\dv and \d")
def views() -> None:
    eq(query(r"\dv"), [[SCHEMA, "region_totals", "view", USER]])
    eq(
        [row[1:3] for row in query(r"\d")],
        [["kinds", "table"], ["orders", "table"], ["region_totals", "view"]],
    )


@step(r"\d table")
def describe() -> None:
    rows = query(r"\d orders")
    eq([row[0] for row in rows], ORDER_COLUMNS)
    eq(rows[1], ["customer", "character varying(20)", "", "not null", ""])
    eq(rows[4], ["qty", "smallint", "", "", "1"])
    eq([(row[0], row[1]) for row in query(r"\d kinds")], list(KIND_TYPES.items()))


@step(r"\d+ table")
def describe_more() -> None:
    eq({row[0]: row[-1] for row in query(r"\d+ orders") if row[-1]}, {"amount": "Gross, in euros"})


@step(r"\d+ view")
def describe_view() -> None:
    eq(
        [row[:2] for row in query(r"\d+ region_totals")],
        [["region", "text"], ["n", "bigint"], ["total", "numeric"]],
    )
    has(script("\\t off\n\\pset format aligned\n\\d+ region_totals").stdout, "View definition:", "GROUP BY")


@step(r"\sv prints SQL that rebuilds the view")
def show_view() -> None:
    source = psql("-c", sent(r"\sv region_totals")).stdout
    has(source, f"CREATE OR REPLACE VIEW {SCHEMA}.region_totals AS")
    query(source.replace("region_totals", "rebuilt", 1))
    eq(
        query("SELECT * FROM rebuilt ORDER BY region"),
        [["east", "1", "42.00"], ["north", "3", "38.25"], ["south", "3", "105.26"], ["", "1", ""]],
    )


@step(r"\df")
def functions() -> None:
    eq(query(r"\df"), [])
    has(query(r"\df pg_catalog.upper"), ["pg_catalog", "upper", "text", "text", "func"])


@step(r"\di, \ds and \dm are empty, \dp lists the table")
def empty_lists() -> None:
    eq([query(command) for command in (r"\di", r"\ds", r"\dm")], [[], [], []])
    eq([row[:3] for row in query(r"\dp orders")], [[SCHEMA, "orders", "table"]])


@step(r"\gdesc describes without running")
def gdesc() -> None:
    out = script(r"SELECT id, amount, qty * 2.5 AS x, 1 / (id - id) AS y, 'a' AS z, now() FROM orders \gdesc")
    eq(
        out.stdout.splitlines(),
        [
            "id,integer",
            'amount,"numeric(10,2)"',
            "x,numeric",
            "y,integer",
            "z,text",
            "now,timestamp with time zone",
        ],
    )


@step("text form of every type")
def text_forms() -> None:
    (row,) = query("SELECT * FROM kinds WHERE id = 1")
    eq(row[1:8], ["t", "-32768", "2147483647", "9007199254740993", "1.5", "0.1", "-12345.678"])
    eq(row[8:13], ["1234567.0625", 'naïve "☃", a\\b', "short", "ab  ", r"\x00ff10"])
    eq(row[13:17], ["1999-12-31", "13:14:15.25", "2024-02-29 01:02:03.456789", "2024-06-01 10:00:00+00"])
    eq(row[17:20], ["3 days 04:05:06", "6f1c2a9e-0b7d-4c55-9a31-5e8d7f402b16", '{"b": 1,  "a": [true]}'])
    eq(row[20:], ['{"a": null, "k": {"n": 2}}', "{1,NULL,3}", '{"a b","c,d",""}'])


@step(r"\copy a CSV file in and out")
def copy_csv() -> None:
    text = 'id,note\n1,"a,b"\n2,\n3,""\n4,"two\nlines ""quoted"""\n'
    Path("in.csv").write_text(text)
    query("CREATE TABLE notes (id int, note text, seen boolean DEFAULT false)")
    eq(query(r"\copy notes (id, note) FROM 'in.csv' WITH (FORMAT csv, HEADER)"), [["COPY 4"]])
    eq(query("SELECT id FROM notes WHERE note IS NULL AND NOT seen"), [["2"]])
    eq(query(r"\copy (SELECT id, note FROM notes ORDER BY id) TO 'out.csv' CSV HEADER"), [["COPY 4"]])
    eq(Path("out.csv").read_text(), text)


@step(r"\copy every type out and back in text format")
def copy_text() -> None:
    eq(query(r"\copy kinds TO 'kinds.tsv'"), [["COPY 2"]])
    has(Path("kinds.tsv").read_text(), "2" + "\t\\N" * 22 + "\n", "\t\\\\x00ff10\t")
    query("CREATE TABLE kinds_again (LIKE kinds)")
    eq(query(r"\copy kinds_again FROM 'kinds.tsv'"), [["COPY 2"]])
    eq(query("SELECT * FROM kinds_again ORDER BY id"), query("SELECT * FROM kinds ORDER BY id"))


@step(r"\copy of a bad file names the line and loads nothing")
def copy_bad() -> None:
    Path("bad.csv").write_text("1\n2\nthree\n")
    query("CREATE TABLE numbers (n int)")
    has(psql("-c", sent(r"\copy numbers FROM 'bad.csv' CSV"), status=1).stderr, "22P02", "line 3")
    eq(query("SELECT count(*) FROM numbers"), [["0"]])


@step("command tags")
def tags() -> None:
    work = {
        "CREATE TABLE tagged AS SELECT id, qty FROM orders": "SELECT 8",
        "INSERT INTO tagged VALUES (9, 1), (10, 1)": "INSERT 0 2",
        "UPDATE tagged SET qty = 0 WHERE qty > 1": "UPDATE 4",
        "DELETE FROM tagged WHERE id > 7": "DELETE 3",
        "MERGE INTO tagged t USING orders o ON t.id = o.id WHEN NOT MATCHED THEN INSERT VALUES (o.id)": "MERGE 1",
        "ANALYZE tagged": "ANALYZE",
        "TRUNCATE tagged": "TRUNCATE TABLE",
        "DROP TABLE tagged": "DROP TABLE",
    }
    eq(script(";\n".join(work), "-v", "ON_ERROR_STOP=1").stdout.splitlines(), list(work.values()))


@step("ON_ERROR_STOP stops and keeps earlier work")
def on_error_stop() -> None:
    query("CREATE TABLE stopped (n int)")
    text = "INSERT INTO stopped VALUES (1);\nSELECT nope FROM orders;\nINSERT INTO stopped VALUES (2);"
    has(script(text, "-v", "ON_ERROR_STOP=1", status=3).stderr, "42703", "LINE 1: SELECT nope")
    eq(query("SELECT n FROM stopped"), [["1"]])


@step("-1 commits or undoes a whole script, DDL included")
def single_transaction() -> None:
    text = "CREATE TABLE atomic (n int);\nINSERT INTO atomic VALUES (1), (2);\nSELECT sum(n) / {} FROM atomic;"
    has(script(text.format(0), "-1", "-v", "ON_ERROR_STOP=1", status=3).stderr, "22012")
    eq(query("SELECT to_regclass('atomic') IS NULL"), [["t"]])
    script(text.format(1), "-1", "-v", "ON_ERROR_STOP=1")
    eq(query("SELECT sum(n) FROM atomic"), [["3"]])


@step("several statements in one -c are one transaction")
def implicit_transaction() -> None:
    query("CREATE TABLE implied (n int)")
    has(psql("-c", sent("INSERT INTO implied VALUES (1); SELECT 1 / 0"), status=1).stderr, "22012")
    eq(query("SELECT count(*) FROM implied; SELECT 2"), [["0"], ["2"]])


@step("ON_ERROR_ROLLBACK carries on inside a transaction")
def on_error_rollback() -> None:
    query("CREATE TABLE forgiving (n int NOT NULL)")
    inserts = "".join(f"INSERT INTO forgiving VALUES ({value});\n" for value in ("1", "NULL", "3"))
    has(script(f"BEGIN;\n{inserts}COMMIT;", "-v", "ON_ERROR_ROLLBACK=on").stderr, "23502")
    eq(query("SELECT n FROM forgiving ORDER BY n"), [["1"], ["3"]])


@step("FETCH_COUNT")
def fetch_count() -> None:
    out = script("SELECT g FROM generate_series(1, 2500) g ORDER BY g;", "-v", "FETCH_COUNT=100")
    eq(out.stdout.split(), [str(n) for n in range(1, 2501)])


@step(r"\gset, \bind and \gexec")
def variables() -> None:
    text = r"""SELECT max(id) AS top FROM orders \gset
        SELECT customer FROM orders WHERE id = $1 \bind :top \g
        SELECT format('SELECT count(*) FROM %I.%I', schemaname, tablename) FROM pg_tables
        WHERE schemaname = current_schema() AND tablename = 'orders' \gexec"""
    eq(script(text, "-v", "ON_ERROR_STOP=1").stdout.split(), ["cy", "8"])


@step("EXPLAIN prints a plan")
def explain() -> None:
    out = tool("psql", "-X", "-A", "-c", sent(f"EXPLAIN SELECT sum(qty) FROM {SCHEMA}.orders")).stdout
    eq(out.splitlines()[0], "QUERY PLAN")
    has(out, "orders")


main(query, "orders", "kinds")
