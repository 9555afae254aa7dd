"""Roles on an object store, and as psql manages them."""

import subprocess

import psycopg
import pytest
from deltalake import write_deltalake
from support import s3_settings, sales, serve


def log_in(tarn, user: str, password: str = "") -> psycopg.Connection:
    return psycopg.connect(host="127.0.0.1", port=tarn.port, user=user, password=password, autocommit=True)


def test_checks_ask_nothing_more_of_the_store(store, proxy, bucket_lake, tmp_path):
    write_deltalake(f"{bucket_lake}/shop/sales", sales(range(10)), storage_options=s3_settings(store))
    with serve(bucket_lake, tmp_path / "writer", s3_settings(store)) as tarn, tarn.connect() as admin:
        admin.execute("CREATE USER bi IN ROLE pg_read_all_data")

    requests = {}
    with serve(bucket_lake, tmp_path / "reader", s3_settings(proxy.endpoint)) as tarn:
        for user in ["tarn", "bi"]:
            with log_in(tarn, user) as connection:
                for _ in range(2):
                    proxy.paths.clear()
                    assert connection.execute("SELECT sum(id) FROM shop.sales").fetchone() == (45,)
                requests[user] = sorted(proxy.paths)
    assert requests["bi"] == requests["tarn"] != []


def test_a_prefix_in_a_bucket_covers_whole_names(store, bucket_lake, tmp_path):
    for table in ["inbox/open", "inbox2/closed"]:
        write_deltalake(f"{bucket_lake}/{table}", sales(range(3)), storage_options=s3_settings(store))
    with serve(tmp_path / "lake", tmp_path / "cache", s3_settings(store)) as tarn, tarn.connect() as admin:
        admin.execute(f"CREATE USER bi; GRANT READ FILES ON LOCATION '{bucket_lake}/inbox' TO bi")
        with log_in(tarn, "bi") as bi:
            assert bi.execute(f"SELECT count(*) FROM delta_scan('{bucket_lake}/inbox/open')").fetchone() == (3,)
            for path in ["inbox2/closed", "inbox/../inbox2/closed", "inbox/..%2Finbox2/closed"]:
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    bi.execute(f"SELECT * FROM delta_scan('{bucket_lake}/{path}')")


def test_psql_sets_a_password_and_shows_privileges(tmp_path):
    with serve(tmp_path / "lake", tmp_path / "cache") as tarn:
        tarn.psql("-c", "CREATE USER bi; CREATE TABLE t (a int); GRANT SELECT ON t TO bi").check_returncode()
        # With no terminal, psql reads the password from its input.
        command = ["psql", "-X", f"postgresql://tarn@127.0.0.1:{tarn.port}", "-c", r"\password bi"]
        subprocess.run(command, input="new\nnew\n", text=True, start_new_session=True, capture_output=True, check=True)
        log_in(tarn, "bi", "new").close()
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            log_in(tarn, "bi", "old")
        assert tarn.psql("-Atc", r"\du bi").stdout == "bi|\n"
        assert tarn.psql("-Atc", r"\dp t").stdout == "public|t|table|tarn=arwdDxtm/tarn\nbi=r/tarn||\n"
