"""Loads, exports and conversions, as other programs see them."""

import datetime
import decimal
import json

import psycopg
import pyarrow
import pyarrow.csv
import pyarrow.dataset
import pyarrow.json
import pyarrow.parquet
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from support import sales, serve


def delta_rows(table: DeltaTable, query: str = "SELECT * FROM t ORDER BY id") -> list[dict]:
    return pyarrow.table(QueryBuilder().register("t", table).execute(query).read_all()).to_pylist()


def test_the_record_of_loads_outlives_what_delta_rs_does_to_the_log(site, tmp_path):
    lake, settings = site
    properties = {
        "delta.logRetentionDuration": "interval 0 seconds",
        "delta.setTransactionRetentionDuration": "interval 0 seconds",
    }
    ids = pyarrow.table({"id": [0]})
    write_deltalake(f"{lake}/t", ids, configuration=properties, storage_options=settings)
    load = f"COPY INTO t FROM '{lake}/in' FILEFORMAT = JSON COPY_OPTIONS ('onError' = 'reject')"
    with serve(lake, tmp_path / "cache", settings) as tarn, tarn.connect() as connection:
        connection.execute("COPY (SELECT unnest(ARRAY['1', 'bad']) AS id) TO 'in/a b.json.gz'")
        assert tarn.query(load) == [(1, 1, 1, 0, 1)]

    write_deltalake(f"{lake}/t", ids, mode="append", storage_options=settings)
    table = DeltaTable(f"{lake}/t", storage_options=settings)
    table.optimize.compact()
    table.create_checkpoint()
    table.cleanup_metadata()
    table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=True)
    assert "COPY INTO" not in [commit["operation"] for commit in table.history()]

    with serve(lake, tmp_path / "cache", settings) as tarn, tarn.connect() as connection:
        connection.execute("COPY (SELECT 2 AS id) TO 'in/b.json'")
        assert tarn.query(load) == [(1, 1, 1, 1, 0)]
        assert not tarn.psql("-c", load).stderr
        assert tarn.query(load.replace("s3://", "s3a://")) == [(0, 0, 0, 2, 0)]
        assert tarn.query("SELECT line, value FROM rejected_rows('t')") == [(2, '"bad"')]
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("COPY (SELECT 1) TO 't/deep/a.parquet'")
    assert [row["id"] for row in delta_rows(DeltaTable(f"{lake}/t", storage_options=settings))] == [0, 0, 1, 2]


def test_a_file_of_many_parts_is_written_and_read_back(site, tmp_path):
    lake, settings = site
    query = "SELECT n, repeat('x', 1000) AS pad FROM generate_series(1, 20000) n"
    with serve(lake, tmp_path / "cache", settings) as tarn, tarn.connect() as connection:
        connection.execute(f"CREATE TABLE t (n int, pad text); COPY ({query}) TO 'big.csv'; COPY t FROM 'big.csv'")
        assert tarn.query("SELECT count(DISTINCT n), min(length(pad)) FROM t") == [(20000, 1000)]


def test_pyarrow_reads_what_is_exported(tmp_path):
    lake, rows = tmp_path / "lake", sales(range(3000)).append_column("paid", [[i % 2 == 0 for i in range(3000)]])
    write_deltalake(lake / "sales", rows)
    targets = ["'a.parquet'", "'b.parquet' (COMPRESSION gzip)", "'parts' (PARTITION_BY region)", "'a.csv.gz'"]
    with serve(lake, tmp_path / "cache") as tarn, tarn.connect() as connection:
        for target in [*targets, "'a.json.zst'", "'b.json'"]:
            connection.execute(f"COPY (SELECT * FROM sales ORDER BY id) TO {target}")
    parts = pyarrow.dataset.dataset(lake / "parts", partitioning="hive").to_table().sort_by("id")
    for read in [
        pyarrow.parquet.read_table(lake / "a.parquet"),
        pyarrow.parquet.read_table(lake / "b.parquet"),
        parts.select(rows.column_names),
        pyarrow.csv.read_csv(lake / "a.csv.gz", convert_options=pyarrow.csv.ConvertOptions(column_types=rows.schema)),
        pyarrow.json.read_json(lake / "a.json.zst", parse_options=pyarrow.json.ParseOptions(rows.schema)),
    ]:
        assert read.to_pylist() == rows.to_pylist()
    second = json.loads((lake / "b.json").read_text().splitlines()[1])
    assert list(second.values()) == [1, "south", 1, 0.37, "2024-01-01T00:01:00+00:00", False]


def test_delta_rs_reads_and_writes_a_converted_folder(tmp_path):
    lake, rows = tmp_path / "lake", sales(range(300))
    local = datetime.datetime(2030, 1, 1)
    rows = rows.append_column("point", [[{"x": i, "tags": ["a"], "at": local} for i in range(300)]])
    rows = rows.append_column("ratio", [[float("inf") if i == 7 else i / 3 for i in range(300)]])
    pyarrow.parquet.write_to_dataset(rows, lake / "t", partition_cols=["region"], row_group_size=40)
    with serve(lake, tmp_path / "cache") as tarn, tarn.connect() as connection:
        connection.execute("CONVERT TO DELTA parquet.`t`")
        assert tarn.query("SELECT point ->> 'x' FROM t WHERE region = 'østfold' AND id > 296") == [("299",)]
    table = DeltaTable(lake / "t")
    assert delta_rows(table) == rows.to_pylist()
    assert delta_rows(table, "SELECT id FROM t WHERE ratio > 1000") == [{"id": 7}]
    files = pyarrow.table(table.get_add_actions(flatten=True)).sort_by("min.id").to_pylist()
    assert [(file["min.id"], file["max.id"], file["null_count.units"]) for file in files] == [
        (first, 297 + first, 20) for first in range(3)
    ]
    assert files[0]["min.price"] == decimal.Decimal(0)
    write_deltalake(table, rows.slice(0, 1), mode="append")
    assert len(delta_rows(DeltaTable(lake / "t"))) == 301


def test_a_parquet_type_that_delta_lacks_is_not_converted(tmp_path):
    pyarrow.parquet.write_to_dataset(pyarrow.table({"clock": [datetime.time(1)]}), tmp_path / "lake" / "t")
    with (
        serve(tmp_path / "lake", tmp_path / "cache") as tarn,
        pytest.raises(psycopg.errors.FeatureNotSupported, match="clock"),
    ):
        tarn.query("CONVERT TO DELTA 't'")
