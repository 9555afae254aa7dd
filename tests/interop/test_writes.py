"""Tables that Tarn wrote, in a folder and in MinIO, read and written by delta-rs as well."""

import os
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError
from support import sales, serve


def run(tarn, *statements):
    with tarn.connect() as connection:
        for statement in statements:
            connection.execute(statement)


def assert_delta_rs_agrees(tarn, name, settings):
    with tarn.connect() as connection:
        detail = connection.execute(f"DESCRIBE DETAIL {name}")
        location = detail.fetchone()[[column.name for column in detail.description].index("location")]
    table = DeltaTable(location, storage_options=settings).to_pyarrow_table(engine="datafusion")
    rows = sorted(tuple(row.values()) for row in table.to_pylist())
    assert rows == tarn.query(f"SELECT * FROM {name} ORDER BY id")
    return len(rows)


def test_delta_rs_reads_what_tarn_writes(site, tmp_path):
    lake, settings = site
    write_deltalake(f"{lake}/sales", sales(range(3000)), storage_options=settings)
    steps = [
        ("CREATE TABLE shop.copy PARTITIONED BY (region) AS SELECT * FROM sales WHERE id < 1000", 1000),
        ("INSERT INTO shop.copy SELECT * FROM sales WHERE id BETWEEN 1000 AND 1999", 2000),
        ("UPDATE shop.copy SET units = NULL, region = 'west' WHERE id % 7 = 0", 2000),
        ("DELETE FROM shop.copy WHERE id < 500", 1500),
        ("MERGE INTO shop.copy c USING sales s ON c.id = s.id WHEN NOT MATCHED THEN INSERT *", 3000),
        ("ALTER TABLE shop.copy ADD COLUMN note text", 3000),
        ("OPTIMIZE shop.copy", 3000),
    ]
    with serve(lake, tmp_path / "cache", settings) as tarn:
        run(tarn, "CREATE SCHEMA shop")
        for statement, count in steps:
            run(tarn, statement)
            assert assert_delta_rs_agrees(tarn, "shop.copy", settings) == count, statement
        run(tarn, "DELETE FROM sales WHERE id >= 10; ALTER TABLE shop.copy RENAME TO kept")
    with serve(lake, tmp_path / "other-cache", settings) as restarted:
        assert assert_delta_rs_agrees(restarted, "shop.kept", settings) == 3000
        assert assert_delta_rs_agrees(restarted, "sales", settings) == 10


def test_a_file_that_is_uploaded_in_parts_is_whole(site, tmp_path):
    lake, settings = site
    noise = pa.table({"id": range(200), "bytes": [os.urandom(100_000) for _ in range(200)]})
    write_deltalake(f"{lake}/noise", noise, storage_options=settings)
    with serve(lake, tmp_path / "cache", settings) as tarn:
        run(tarn, "CREATE TABLE copied AS SELECT * FROM noise")
        assert assert_delta_rs_agrees(tarn, "copied", settings) == 200
        assert tarn.query("SELECT bytes FROM copied ORDER BY id") == [(row,) for row in noise["bytes"].to_pylist()]


def test_two_servers_and_delta_rs_lose_nothing(site, tmp_path):
    lake, settings = site
    location, rounds = f"{lake}/sales", 12
    write_deltalake(location, sales(range(1)), storage_options=settings)

    def through_tarn(tarn, first):
        for key in range(first, first + rounds):
            run(
                tarn,
                f"INSERT INTO sales (id) VALUES ({key}); CREATE VIEW v{key} AS SELECT {key}",
                "UPDATE sales SET units = coalesce(units, 0) + 1 WHERE id = 0",
            )

    def through_delta_rs(first):
        key = first
        while key < first + rounds:
            try:
                write_deltalake(location, sales(range(key, key + 1)), mode="append", storage_options=settings)
                key += 1
            except CommitFailedError:
                pass

    with serve(lake, tmp_path / "one", settings) as one, serve(lake, tmp_path / "two", settings) as two:
        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(through_tarn, one, 100), pool.submit(through_tarn, two, 200)]
            for writer in [*writers, pool.submit(through_delta_rs, 300)]:
                writer.result()
        ids = [0, *(first + offset for first in (100, 200, 300) for offset in range(rounds))]
        for tarn in (one, two):
            assert tarn.query("SELECT id FROM sales ORDER BY id") == [(key,) for key in ids]
            assert tarn.query("SELECT units FROM sales WHERE id = 0") == [(2 * rounds,)]
            assert all(tarn.query(f"TABLE v{key}") == [(key,)] for key in ids if 100 <= key < 300)
            assert_delta_rs_agrees(tarn, "sales", settings)
