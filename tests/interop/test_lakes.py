"""Tables that delta-rs wrote, in a folder and in MinIO."""

import psycopg
import pytest
from deltalake import DeltaTable, write_deltalake
from support import SECRET_KEY, s3_settings, sales, serve

ROWS = 30_000
QUERIES = [
    "SELECT * FROM sales ORDER BY id",
    "SELECT region, count(units), sum(price), max(sold) FROM sales GROUP BY 1 ORDER BY 1",
    "SELECT s.region, count(*) FROM sales s JOIN shop.returns r USING (id) WHERE r.price > 50 GROUP BY 1 ORDER BY 1",
]


def write_tables(lake, settings=None):
    for ids in (range(ROWS // 2), range(ROWS // 2, ROWS)):
        write_deltalake(f"{lake}/sales", sales(ids), mode="append", partition_by="region", storage_options=settings)
    write_deltalake(f"{lake}/shop/returns", sales(range(0, ROWS, 7)), storage_options=settings)


def answers(tarn):
    return [tarn.query(sql) for sql in QUERIES]


def test_a_bucket_gives_the_same_answers_as_a_folder(store, bucket_lake, tmp_path):
    write_tables(tmp_path / "lake")
    write_tables(bucket_lake, s3_settings(store))
    with serve(tmp_path / "lake", tmp_path / "local-cache") as local:
        expected = answers(local)
    assert expected[0] == [tuple(row.values()) for row in sales(range(ROWS)).to_pylist()]
    assert [len(rows) for rows in expected] == [ROWS, 3, 3]
    with serve(bucket_lake, tmp_path / "cache", s3_settings(store)) as remote:
        assert answers(remote) == expected


def test_the_tables_of_a_bucket_are_listed_without_reading_a_log(store, proxy, bucket_lake, tmp_path):
    write_tables(bucket_lake, s3_settings(store))
    tables = "SELECT schemaname, tablename FROM pg_tables WHERE schemaname IN ('public', 'shop') ORDER BY 1"
    with serve(bucket_lake, tmp_path / "cache", s3_settings(proxy.endpoint)) as tarn:
        assert tarn.query(tables) == tarn.query(tables) == [("public", "sales"), ("shop", "returns")]
        assert [path for path in proxy.paths if path.partition("?")[0].endswith(".json")] == []
        columns = "SELECT count(*) FROM information_schema.columns WHERE table_schema = 'shop'"
        assert tarn.query(columns) == [(sales(range(1)).num_columns,)]


def test_only_the_first_run_fetches_data(store, proxy, bucket_lake, tmp_path):
    write_tables(bucket_lake, s3_settings(store))
    with serve(bucket_lake, tmp_path / "cache", s3_settings(proxy.endpoint)) as tarn:
        expected = answers(tarn)
        assert proxy.take_data_requests()
        assert answers(tarn) == expected
        assert proxy.take_data_requests() == []
    with serve(bucket_lake, tmp_path / "cache", s3_settings(proxy.endpoint)) as restarted:
        assert answers(restarted) == expected
        assert proxy.take_data_requests() == []

        with restarted.connect() as connection:
            connection.execute("SET tarn.cache = off")
            assert connection.execute(QUERIES[1]).fetchall() == expected[1]
        assert proxy.take_data_requests()


def test_max_staleness_spares_every_request(store, proxy, bucket_lake, tmp_path):
    write_tables(bucket_lake, s3_settings(store))
    with serve(bucket_lake, tmp_path / "cache", s3_settings(proxy.endpoint)) as tarn, tarn.connect() as connection:
        connection.execute("SET tarn.max_staleness = '1h'")
        expected = connection.execute(QUERIES[1]).fetchall()
        assert proxy.take_data_requests()
        assert connection.execute(QUERIES[1]).fetchall() == expected
        assert proxy.paths == []


@pytest.mark.parametrize("place", ["folder", "bucket"])
def test_a_commit_shows_in_the_next_query(place, store, bucket_lake, tmp_path):
    lake, settings = (bucket_lake, s3_settings(store)) if place == "bucket" else (tmp_path / "lake", None)
    location, totals = f"{lake}/sales", "SELECT count(*), sum(id) FROM sales"
    with serve(lake, tmp_path / "cache", settings) as tarn:
        write_deltalake(location, sales(range(100)), storage_options=settings)
        assert tarn.query(totals) == [(100, sum(range(100)))]
        write_deltalake(location, sales(range(100, 150)), mode="append", storage_options=settings)
        assert tarn.query(totals) == [(150, sum(range(150)))]

        table = DeltaTable(location, storage_options=settings)
        table.delete("id < 30")
        table.create_checkpoint()
        assert tarn.query(totals) == [(120, sum(range(30, 150)))]
        write_deltalake(location, sales(range(3)), mode="overwrite", storage_options=settings)
        assert tarn.query(totals) == [(3, 3)]


@pytest.mark.parametrize(
    ("variable", "cause"),
    [("AWS_SECRET_ACCESS_KEY", "SignatureDoesNotMatch"), ("AWS_ACCESS_KEY_ID", "InvalidAccessKeyId")],
)
def test_wrong_credentials_are_named(variable, cause, store, bucket_lake, tmp_path):
    with serve(bucket_lake, tmp_path / "cache", s3_settings(store) | {variable: "not-the-key"}) as tarn:
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match=f"denied: {cause}") as failure:
            tarn.query("SELECT * FROM sales")
        assert "not-the-key" not in str(failure.value)
        assert SECRET_KEY not in str(failure.value)
        assert tarn.query("SELECT 1") == [(1,)]


def test_a_missing_bucket_is_named(store, tmp_path):
    with serve("s3://absent/lake", tmp_path / "cache", s3_settings(store)) as tarn:
        with pytest.raises(psycopg.Error, match='bucket "absent" does not exist'):
            tarn.query("SELECT * FROM sales")
        assert tarn.query("SELECT 1") == [(1,)]
