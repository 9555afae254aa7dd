"""psql and psycopg, which are libpq's view of the server."""

import datetime
import decimal
import uuid

import pytest
from deltalake import write_deltalake
from support import sales, serve, tls_settings


@pytest.fixture
def tarn(tmp_path):
    write_deltalake(tmp_path / "lake" / "sales", sales(range(10)))
    with serve(tmp_path / "lake", tmp_path / "cache") as server:
        yield server


def test_psql_prints_a_table(tarn):
    result = tarn.psql("-c", "SELECT region, sum(price) FROM sales GROUP BY 1 ORDER BY 1")
    assert [line.rstrip() for line in result.stdout.splitlines()] == [
        " region  | sum",
        "---------+------",
        " north   | 6.66",
        " south   | 4.44",
        " østfold | 5.55",
        "(3 rows)",
        "",
    ], result.stderr


def test_psql_points_at_an_error_and_goes_on(tarn):
    result = tarn.psql("-At", "-c", "SELECT 'ø', prise FROM sales", "-c", "SELECT count(*) FROM sales")
    assert result.stderr.splitlines()[:3] == [
        'ERROR:  column "prise" does not exist',
        "LINE 1: SELECT 'ø', prise FROM sales",
        "                    ^",
    ]
    assert result.stdout == "10\n"


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
def test_psycopg_gets_back_what_it_sends(tarn, binary):
    moment = datetime.datetime(1999, 12, 31, 23, 59, 59, 123456)
    values = [
        *(True, -7, 2**40, 0.1, decimal.Decimal("-12345678901234567890.0120"), "ø", b"\0\xff", None),
        *(moment, moment.date(), moment.time(), moment.replace(tzinfo=datetime.UTC)),
        *(datetime.timedelta(days=3, seconds=4), uuid.UUID(int=5), [1, None, 3]),
    ]
    sql = "SELECT " + ", ".join(["%b" if binary else "%t"] * len(values))
    with tarn.connect() as connection:
        assert list(connection.execute(sql, values, binary=binary).fetchone()) == values


def test_psycopg_pipelines_prepared_statements_in_a_transaction(tarn):
    with tarn.connect() as connection, connection.pipeline(), connection.transaction():
        cursors = [connection.execute("SELECT count(*) FROM sales WHERE id < %s", [n], prepare=True) for n in range(9)]
        assert [cursor.fetchone() for cursor in cursors] == [(n,) for n in range(9)]


@pytest.mark.parametrize("negotiation", ["postgres", "direct"])
def test_psql_logs_in_over_tls_with_channel_binding(negotiation, tmp_path):
    access = {"TARN_PASSWORD": "secret"} | tls_settings(tmp_path)
    demands = {
        "PGSSLMODE": "verify-full",
        "PGSSLROOTCERT": f"{tmp_path}/ca.pem",
        "PGSSLNEGOTIATION": negotiation,
        "PGCHANNELBINDING": "require",
        "PGMINPROTOCOLVERSION": "3.2",
    }
    with serve(tmp_path / "lake", tmp_path / "cache", access) as tarn:
        admitted = tarn.psql("-Atc", "SELECT 1", PGPASSWORD="secret", **demands)
        assert admitted.stdout == "1\n", admitted.stderr
        refused = tarn.psql("-Atc", "SELECT 1", PGPASSWORD="guess", **demands)
        assert 'password authentication failed for user "tarn"' in refused.stderr
