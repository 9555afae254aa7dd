"""Tarn and PostgreSQL get the same messages, and must give the same replies."""

import struct
from contextlib import closing

import pytest
from support import serve
from wire import SYNC, Client, bind, copy_data, describe, execute, message, parse, query, run

TABLES = """
    CREATE TEMP TABLE t (i int, s smallint, b bigint, n numeric(10, 2), f float8, v varchar(5), c char(3), x text,
        d date, at timestamp(3), z timestamptz, span interval, u uuid, j jsonb, y bytea, a int[], ok bool);
    CREATE TEMP VIEW w AS SELECT x, n AS amount, n * 2 AS twice FROM t;
    CREATE TEMP TABLE k (id int NOT NULL CHECK (id < 100), note text, day date DEFAULT '2020-01-01');
    CREATE TEMP TABLE five AS SELECT generate_series(1, 5) AS n
"""


@pytest.fixture
def alike(tmp_path, postgres):
    """Sends requests to a new session of each server, and checks all their replies."""
    home = postgres.split()[0].removeprefix("host=")
    with (
        serve(tmp_path / "lake", tmp_path / "cache") as server,
        closing(Client(("127.0.0.1", server.port), "tarn")) as tarn,
        closing(Client(f"{home}/.s.PGSQL.5432", "postgres")) as judge,
    ):

        def check(*requests):
            replies = [(request, tarn.ask(request), judge.ask(request)) for request in requests]
            wrong = [f"{sent!r:.300}\n  gave {got}\n  not  {wanted}" for sent, got, wanted in replies if got != wanted]
            assert not wrong, "\n".join(wrong)

        check(TABLES)
        yield check


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines()]


def described(statements: str) -> list[bytes]:
    return [parse(sql) + describe("S") + SYNC for sql in lines(statements)]


def test_parameters_take_the_same_types(alike):
    statements = """
        SELECT $1, $2::int, $3 || 'a', $4 + 1, 1.5 * $5, NOT $6
        SELECT 1 FROM t WHERE i = $1 AND s = $2 AND b > $3 AND n < $4 AND f = $5 AND v = $6 AND c = $7 AND x = $8
        SELECT 1 FROM t WHERE d = $1 AND at < $2 AND z > $3 AND span = $4 AND u = $5 AND j = $6 AND y = $7 AND a = $8
        SELECT 1 FROM t WHERE s IN ($1, $2) AND s IN ($3, 9) AND v IN ($4, $5) AND v IN ($6)
        SELECT 1 FROM t WHERE $1 IN (i, b)
        SELECT 1 FROM t WHERE n IN ($1, $2, i) AND c NOT IN ($3, $4) AND $5 IN ($6, $7) AND i IN ($8, b)
        SELECT 1 FROM t WHERE i = ANY($1) AND v = ANY($2) AND $3 = ANY(a) AND x LIKE ANY($4) AND n <> ALL($5)
        SELECT 1 FROM t WHERE d BETWEEN $1 AND $2 AND $3 BETWEEN i AND b
        SELECT 1 FROM t WHERE x LIKE $1 AND v ILIKE $2 AND x ~ $3 AND c LIKE $4 ESCAPE $5 AND x SIMILAR TO $6
        SELECT coalesce(v, $1), coalesce($2, n), nullif(i, $3), greatest(s, $4), coalesce($5, $6) FROM t
        SELECT CASE WHEN $1 THEN $2 ELSE b END, CASE i WHEN $3 THEN $4 END, CASE $5 WHEN 'a' THEN 1 END FROM t
        SELECT substr(x, $1, $2), left($3, $4), round(n, $5), date_trunc($6, z), length($7), abs($8) FROM t
        SELECT z + $1, z - $2, d - $3, span * $4, at AT TIME ZONE $5, n / $6, i % $7, f ^ $8 FROM t
        SELECT j -> $1, j ->> $2, j @> $3, j #> $4, j ? $5, j || $6, j - $7 FROM t
        SELECT a[$1], a[$2:$3], a || $4, a @> $5, array_append(a, $6), ARRAY[$7, i], array_position(a, $8) FROM t
        SELECT ARRAY[$1, $2], ARRAY[$3]::int[]
        SELECT $1::varchar(3), $2::numeric(5, 1), $3::text::int, CAST($4 AS date), $5::int[], $6::char(2)
        SELECT i FROM t LIMIT $1 OFFSET $2
        SELECT i FROM t ORDER BY i FETCH FIRST $1 ROWS ONLY
        SELECT lag(i, $1, $2) OVER (), ntile($3) OVER (), sum(i) OVER (ORDER BY i ROWS $4 PRECEDING) FROM t
        SELECT count(*) OVER (ORDER BY z RANGE $1 PRECEDING) FROM t
        SELECT string_agg(x, $1), percentile_cont($2) WITHIN GROUP (ORDER BY f), count(*) FILTER (WHERE $3) FROM t
        SELECT count(*) FROM t GROUP BY i HAVING count(*) > $1 AND sum(n) > $2
        SELECT 1 FROM t WHERE (i, x) = ($1, $2) AND (b, d) > ($3, $4) AND (s, u) IN (($5, $6))
        SELECT 1 FROM t WHERE i IS DISTINCT FROM $1 AND $2 IS TRUE AND $3 IN (SELECT d FROM t)
        SELECT 1 FROM t WHERE $1::int IS NULL OR i = $1
        SELECT 1 FROM t WHERE i = $1 OR $1 IS NULL
        SELECT 1 FROM t WHERE i = $1 AND b = $1
        SELECT 1 FROM t WHERE i = $1 AND x = $1
        SELECT $1 = $2
        SELECT $1 + $2
        SELECT $1 IS NULL
        SELECT $2
        SELECT $1, $1 + 1
        SELECT $1 + 1, $1
        SELECT $1 UNION ALL SELECT d FROM t
        SELECT * FROM (VALUES ($1, $2), (1, $3)) AS v
        SELECT * FROM (SELECT $1 AS p) AS q WHERE p = 'a'
        SELECT * FROM generate_series($1, 5), unnest($2::date[])
        SELECT * FROM generate_series($1::timestamptz, $2, $3)
        SELECT i FROM t ORDER BY $1
        SELECT extract(year FROM $1::date), to_char(z, $2), to_timestamp($3), make_date($4, $5, $6) FROM t
        SELECT 1 FROM pg_class WHERE oid = $1 AND relname = $2 AND relkind = $3 AND relnamespace = $4::regnamespace
        SELECT set_config($1, $2, $3), current_setting($4), pg_advisory_lock($5), pg_sleep($6), to_regclass($7)
        WITH RECURSIVE r (n) AS (SELECT $1::int UNION ALL SELECT n + $2 FROM r WHERE n < $3) SELECT * FROM r
        INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
        INSERT INTO t (v, d) VALUES ($1, $2), ($3, $4)
        INSERT INTO t (n, u) SELECT $1, $2 WHERE NOT EXISTS (SELECT FROM t WHERE u = $2)
        INSERT INTO t (n, u) SELECT $1, $2
        UPDATE t SET v = $1, i = i + $2, (d, b) = ($3, $4), a[$5] = $6 WHERE s = $7
        DELETE FROM t USING k WHERE id = i AND day < $1
        MERGE INTO k USING (SELECT $1::int AS p) s ON id = p WHEN NOT MATCHED AND $2 THEN INSERT VALUES (p, $3, $4)
        CREATE TEMP TABLE made AS SELECT i FROM t WHERE d = $1
        DECLARE c CURSOR FOR SELECT i FROM t WHERE d = $1
        EXPLAIN SELECT i FROM t WHERE d = $1
    """
    alike(*described(statements), parse("SELECT $1 + $2, $3", types=(20, 0, 1043)) + describe("S") + SYNC)


def test_columns_have_the_same_origins_and_modifiers(alike):
    statements = """
        SELECT * FROM t
        SELECT amount, x AS renamed, twice FROM w
        SELECT k.note, t.n FROM t LEFT JOIN k ON id = i
        SELECT p FROM (SELECT v AS p FROM t ORDER BY n LIMIT 3) AS q
        WITH q AS (SELECT n, v FROM t) SELECT q.v, r.n FROM q, q AS r
        SELECT v, sum(n), max(n), avg(n), min(v) FROM t GROUP BY v
        SELECT DISTINCT n, c FROM t
        SELECT n + 1, n * n, -n, 1.5, 0.25, i::numeric(8, 3), x::varchar(9), 1::numeric(6, 2), round(n, 1) FROM t
        SELECT v FROM t UNION SELECT v FROM t
        SELECT relname FROM pg_class
        INSERT INTO t (i) VALUES (1) RETURNING i, v, n, n + 1
        DELETE FROM t RETURNING x, at
    """
    alike(*described(statements))


def test_every_type_has_the_same_binary_form(alike):
    values = """
        true, -2::int2, 7, -9::int8, 1.5::float4, 'NaN'::float8, -12345.678900, 0.00, 1e20, 'NaN'::numeric,
        'é'::text, 'a'::varchar, 'a'::char(3), '\\x00ff'::bytea, date '0044-03-15 BC', date 'infinity', time '24:00',
        timetz '01:02+03', timestamp '1999-12-31 23:59:59.5', timestamptz '-infinity', interval '1 mon -2 days 3 s',
        'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid, '{"a":  1}'::json, '{"b": [1.0]}'::jsonb, '{}'::int[],
        '[0:1][2:2]={{a},{NULL}}'::text[], ARRAY[1.5], ROW(1, NULL::text), 'n'::name, 'c'::"char", 4000000000::oid,
        'int4'::regtype, '1 2'::int2vector, pg_sleep(0)
    """
    alike(parse(f"SELECT {values}") + bind(binary=True) + execute() + SYNC)
    inputs = {"int4": [b"\0\0\1", b"\0\0\0\0\1"], "text": [b"\xff"], "regtype": [b"\0\0\0\x17"], "jsonb": [b"\1[]"]}
    for name, forms in inputs.items():
        alike(*(parse(f"SELECT $1::{name}::text") + bind(form, binary=True) + execute() + SYNC for form in forms))


def test_forty_thousand_parameters(alike):
    values = [str(n).encode() for n in range(40_000)]
    marks = [f"${n + 1}" for n in range(len(values))]
    rows = ", ".join(f"({mark})" for mark in marks)
    for sql in (f"INSERT INTO five VALUES {rows}", f"SELECT count(*) FROM five WHERE n IN ({', '.join(marks)})"):
        alike(parse(sql) + bind(*values) + execute() + SYNC)


def loads(options: str, *inputs: bytes) -> list[bytes | str]:
    """Each input in turn, and what it leaves in the table."""
    shown = "COPY (SELECT * FROM k ORDER BY 1, 2) TO STDOUT; TRUNCATE k"
    return [step for data in inputs for step in (query(f"COPY k {options}") + copy_data(data), shown)]


def test_copy_reads_text(alike):
    good = [b"", b"1\ta\n2\t\\N\n", b"1\ta\r\n2\t\r\n", b"1\ta\r2\tb", b"1\ta\n\\.\nignored", b"1\ta\r\n\\.\r\n"]
    escapes = [b"1\t\\b\\f\\n\\r\\t\\v\\\\\\q\\\\N", b"1\t\\101\\1011\\x41\\x4g\\xg\\303\\251", b"1\ta\\\nb\\\tc\\"]
    bad = [
        b"1\ta\n2\tb\r\n",
        b"1\ta\r\n2\tb\n",
        b"1\ta\r\n2\tb\rc\r\n",
        b"1\ta\\.\n",
        b"\\.x\n",
        b"1\ta\n\\.\r\n",
        b"\\.",
    ]
    wrong = [
        b"1\n",
        b"1\ta\tb\n",
        b"\n",
        b"1\ta\nx\tb\n",
        b"1\t\xff\n",
        b"1\t\\0\n",
        b"1\ta\n\\N\tb\n",
        b"100\ta\nx\tb\n",
    ]
    alike(*loads("(id, note) FROM STDIN", *good, *escapes, *bad, *wrong))
    alike(*loads("FROM STDIN (DELIMITER '|', NULL '', DEFAULT '?')", b"1||?\n2|\\||2021-02-03\n3|\\?|\n", b"1|?|?\n"))
    alike(*loads("(day, id) FROM STDIN WHERE id > 1 AND note IS NULL", b"\\N\t1\n2022-01-01\t2\n\\N\t\\N\n"))


def test_copy_reads_csv(alike):
    inputs = [
        b'1,\n2,""\n3,"a,""b""\nc"\n4,x"y,"z\n5,\\.\n',
        b'1,"a\r\nb"\r\n',
        b'1,"open\n',
        b"1,a\n2,b\r\n",
        b"\\.\n",
    ]
    alike(*loads("(id, note) FROM STDIN (FORMAT csv)", *inputs, b'1,a\n2,"b\nc"\nx,d\n'))
    alike(*loads("(id, note) FROM STDIN CSV QUOTE '''' ESCAPE '\\'", b"1,'a\\'b\\\\'\n2,'c\\d'\n3,e\\\n4,'f''g'\n"))
    for force in ("FORCE_NULL (note)", "FORCE_NOT_NULL *", "FORCE_NULL *, FORCE_NOT_NULL (note)"):
        alike(*loads(f"(id, note) FROM STDIN (FORMAT csv, NULL 'no', {force})", b'1,no\n2,"no"\n3,\n'))
    headers = [b"id,note\n1,a\n", b'"id",note', b"note,id\n", b"id\n", b"id,\n", b""]
    for header in ("HEADER", "HEADER match"):
        alike(*loads(f"(id, note) FROM STDIN (FORMAT csv, {header})", *headers))
    for more in ("", ", LOG_VERBOSITY verbose", ", LOG_VERBOSITY silent", ", REJECT_LIMIT 1"):
        skipping = f"(id, day) FROM STDIN (FORMAT csv, ON_ERROR ignore{more})"
        alike(*loads(skipping, b"1,\nx,\n", b"x,\n2,never\n3,\n", b"1\n", b"100,\n"))


def test_copy_reads_binary(alike):
    head, end = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
    row = struct.pack("!hiii", 2, 4, 7, 2) + b"ab"
    good = [
        head + end,
        head + row + struct.pack("!hiii", 2, 4, 8, -1) + end,
        head + row,
        head[:-1] + b"\1x" + row + end,
    ]
    bad = [b"", b"PGCOPY\n\xff\r\n\1" + bytes(8), head[:13], head[:11] + b"\1" + bytes(7), head + end + b"x"]
    wrong = [head + b"\0\3", head + struct.pack("!hiqi", 2, 8, 1, -1)]
    alike(*loads("(id, note) FROM STDIN (FORMAT binary)", *good, *bad, *wrong))


def test_copy_writes(alike):
    notes = r"(NULL), (''), (E'\b\f\n\r\t\013\\'), ('a,b|c'), ('say \"x\"'), ('\.'), ('\N'), ('é''')"
    options = """
        (DELIMITER '|', NULL 'none', HEADER)
        (FORMAT csv, HEADER true)
        (FORMAT csv, FORCE_QUOTE *, HEADER)
        (FORMAT csv, FORCE_QUOTE (note), NULL '\\N', QUOTE '''', ESCAPE '\\')
        (FORMAT 'binary')
        WITH CSV HEADER DELIMITER AS ';' FORCE QUOTE id, note
        BINARY
    """
    alike(f"INSERT INTO k (id, note) SELECT 1, * FROM (VALUES {notes}) AS v", "COPY k TO STDOUT")
    for source in ("k", "k (note, id)", "(SELECT note, id FROM k WHERE false)"):
        alike(*(f"COPY {source} TO STDOUT {option}" for option in lines(options)))
    alike(
        "COPY k (note) TO STDOUT CSV",
        "COPY (UPDATE k SET id = 2 RETURNING id) TO STDOUT",
        "COPY BINARY five TO STDOUT",
        "COPY k TO STDOUT USING DELIMITERS ',' WITH NULL AS ''",
    )


def test_copy_is_refused_for_the_same_reasons(alike):
    options = """
        FORMAT xml
        FORMAT csv, FORMAT csv
        COLOUR red
        FORMAT binary, DELIMITER ','
        FORMAT binary, HEADER
        DELIMITER 'ab'
        DELIMITER 'a'
        DELIMITER E'\\n'
        NULL E'a\\tb'
        QUOTE '"'
        FORMAT csv, QUOTE ','
        FORMAT csv, NULL '"'
        HEADER maybe
        FORCE_NULL *
        FORMAT csv, FORCE_QUOTE (absent)
        FORMAT csv, FORCE_NULL (absent)
        DEFAULT '\\N'
        ON_ERROR never
        FORMAT binary, ON_ERROR ignore
        REJECT_LIMIT 3
        ON_ERROR ignore, REJECT_LIMIT 0
        LOG_VERBOSITY loud
    """
    alike(*(f"COPY k {way} ({option})" for option in lines(options) for way in ("FROM STDIN", "TO STDOUT")))
    statements = """
        COPY k TO STDOUT (HEADER match)
        COPY k TO STDOUT (FREEZE)
        COPY k TO STDOUT WHERE id > 1
        COPY k (id) TO STDOUT (FORMAT csv, FORCE_QUOTE (note))
        COPY k (id, id) TO STDOUT
        COPY k (id, id) FROM STDIN
        COPY k (absent) TO STDOUT
        COPY k (absent) FROM STDIN
        COPY absent TO STDOUT
        COPY absent FROM STDIN
        COPY w TO STDOUT
        COPY (DELETE FROM k) TO STDOUT
        COPY (SELECT 1) FROM STDIN
        COPY k FROM STDIN WHERE id IN (SELECT 1)
        COPY k FROM STDIN WHERE count(*) > 1
    """
    alike(*lines(statements))


def test_copy_keeps_in_step_with_the_client(alike):
    load, count = "COPY k (id) FROM STDIN", "SELECT count(*) FROM k"
    alike(run(load) + SYNC + copy_data(b"1\n2\n") + SYNC, count)
    alike(run(load) + SYNC + copy_data(b"3\nx\n") + SYNC, count)
    alike(run(load) + SYNC + copy_data(b"3\n") + run("SELECT absent") + SYNC, count)
    alike(query(load) + message("d", b"3\n") + message("f", "changed my mind"), count)
    alike(query(f"{load}; {count}; {load}") + copy_data(b"3\n") + copy_data(b"4\n"), count)
    alike(run("COPY five TO STDOUT", rows=1) + SYNC)
    alike("BEGIN", "TRUNCATE k", query(f"{load} (FREEZE ON)") + copy_data(b"5\n"), "COMMIT", count)


def test_cursors_move_alike(alike):
    motions = "0, PRIOR, NEXT, 0, 2, BACKWARD 1, FORWARD 3, 0, 1, 0, PRIOR, RELATIVE -2, RELATIVE 0, RELATIVE 9, LAST"
    motions += (
        ", ABSOLUTE -2, ABSOLUTE 2, ABSOLUTE 9, BACKWARD ALL, ABSOLUTE -9, ALL, -2, FIRST, ABSOLUTE 0, BACKWARD -2"
    )
    alike("BEGIN; DECLARE c SCROLL CURSOR FOR SELECT n FROM five ORDER BY n")
    for verb in ("FETCH", "MOVE"):
        alike(*(f"{verb} {motion} FROM c" for motion in motions.split(", ")), "FETCH c", "MOVE FIRST IN c")
    alike("DECLARE b BINARY NO SCROLL CURSOR FOR TABLE five", "FETCH 2 b", run("FETCH b") + SYNC, "FETCH PRIOR b")


def test_cursors_and_portals_share_names_and_lifetimes(alike):
    alike("BEGIN", parse("TABLE five", "s") + bind(portal="p", name="s") + SYNC, "MOVE 2 p", execute("p", 1) + SYNC)
    alike("FETCH p", "DECLARE c CURSOR FOR TABLE five", describe("P", "c") + execute("c", 2) + SYNC)
    alike(run("FETCH 2 c", rows=1) + SYNC, "FETCH c", "SAVEPOINT a", "DECLARE p CURSOR FOR SELECT 1")
    alike(execute("p") + SYNC, "ROLLBACK TO a", execute("p") + SYNC, message("C", "Pc") + SYNC, "FETCH c", "ROLLBACK")
    alike("PREPARE q (int8) AS SELECT $1 + 1 AS a", bind(b"4", name="q") + describe("P") + execute() + SYNC)
    alike(run("EXECUTE s") + SYNC, run("EXECUTE q (1)") + SYNC, parse("SELECT 1", "q") + SYNC, "DEALLOCATE s")


def test_a_statement_whose_result_has_changed_is_stale(alike):
    alike("PREPARE s AS TABLE five", "ALTER TABLE five ADD m int", "EXECUTE s")


def test_a_failed_transaction_describes_no_rows(alike):
    alike(parse("SELECT 1", "s") + parse("ROLLBACK", "r") + SYNC, "BEGIN", "TABLE absent")
    alike(describe("S", "s") + SYNC, describe("S", "r") + bind(name="r") + execute() + SYNC)


def test_returning_is_sent_in_pieces(alike):
    alike(run("DELETE FROM five RETURNING n", rows=2) + execute(rows=4) + execute() + SYNC)
