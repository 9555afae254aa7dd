"""The logs that Tarn writes, as delta-rs finds them."""

import time

import psycopg
import pyarrow
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from deltalake.exceptions import DeltaError
from support import serve


def ids(location, settings):
    query = QueryBuilder().register("t", DeltaTable(location, storage_options=settings))
    return sorted(pyarrow.table(query.execute("SELECT id FROM t").read_all())["id"].to_pylist())


def test_delta_rs_appends_to_a_table_with_sql_types_and_rules(site, tmp_path):
    lake, settings = site
    columns = """id bigint NOT NULL CHECK (id > 0), code varchar(3) DEFAULT 'abc', "Key" uuid, body jsonb"""
    key = "00000000-0000-0000-0000-00000000002a"

    def append(number):
        row = pyarrow.table({"id": [number], "code": ["x"], "Key": [key], "body": ['{"b":1,"a":2}']})
        write_deltalake(f"{lake}/t", row, mode="append", storage_options=settings)

    with serve(lake, tmp_path / "cache", settings) as tarn, tarn.connect() as connection:
        connection.execute(f"CREATE TABLE t ({columns}) LOCATION '{lake}/t'")
        append(1)
        with pytest.raises(DeltaError):
            append(-1)
        connection.execute("INSERT INTO t (id) VALUES (2)")
        rows = tarn.query('SELECT id, code, "Key"::text, body::text FROM t ORDER BY id')
        assert rows == [(1, "x", key, '{"a": 2, "b": 1}'), (2, "abc", None, None)]


@pytest.mark.parametrize("feature", ["'delta.enableDeletionVectors' = 'true'", "'delta.columnMapping.mode' = 'id'"])
def test_upkeep_leaves_a_table_that_delta_rs_reads(feature, site, tmp_path):
    lake, settings = site
    location = f"{lake}/t"
    properties = f"{feature}, 'delta.checkpointInterval' = '3', 'delta.logRetentionDuration' = 'interval 0 seconds'"
    with serve(lake, tmp_path / "cache", settings) as tarn, tarn.connect() as connection:
        connection.execute(
            f"CREATE TABLE t (id int CHECK (id > 0), part text) PARTITIONED BY (part) "
            f"LOCATION '{location}' TBLPROPERTIES ({properties})"
        )
        connection.execute("INSERT INTO t VALUES (1, 'a/b %'), (2, 'a/b %'), (3, NULL)")
        connection.execute("DELETE FROM t WHERE id = 1")
        connection.execute("DELETE FROM t WHERE id = 3")
        connection.execute("INSERT INTO t VALUES (4, 'c')")
        connection.execute("RESTORE TABLE t TO VERSION AS OF 3")
    with serve(lake, tmp_path / "other-cache", settings) as tarn, tarn.connect() as connection:
        assert [row[0] for row in tarn.query("DESCRIBE HISTORY t")] == [5, 4, 3]
        connection.execute("SET tarn.retention_check = off")
        # A bucket dates its files by a clock of its own.
        time.sleep(1)
        connection.execute("VACUUM t RETAIN 0 HOURS")
        with pytest.raises(psycopg.errors.UndefinedFile):
            connection.execute("RESTORE TABLE t TO VERSION AS OF 4")
        assert tarn.query("SELECT * FROM t") == [(2, "a/b %")]
    assert ids(location, settings) == [2]
