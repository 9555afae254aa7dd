"""The calls that the console's page makes, and whom the HTTP port refuses."""

import http.client
import json
import select
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from urllib.parse import urlsplit

import pytest
from support import eventually, serve, start, tls_settings

HTTP = {"TARN_HTTP": "127.0.0.1:0"}
SLEEP = "SELECT pg_sleep(600)"


class Console:
    def __init__(self, url: str, tls: ssl.SSLContext | None = None):
        self.address = urlsplit(url).netloc
        self.tls = tls
        self.headers = {"Content-Type": "application/json"}

    def send(self, method: str, path: str, body: str | None = None, **headers: str) -> http.client.HTTPConnection:
        if self.tls:
            connection = http.client.HTTPSConnection(self.address, timeout=60, context=self.tls)
        else:
            connection = http.client.HTTPConnection(self.address, timeout=60)
        connection.request(method, path, body, self.headers | headers)
        return connection

    def status(self, method: str, path: str, body: str | None = None, **headers: str) -> int:
        with closing(self.send(method, path, body, **headers)) as connection:
            return connection.getresponse().status

    def call(self, name: str, **body: str | None) -> dict:
        with closing(self.send("POST", f"/api/{name}", json.dumps(body))) as connection:
            return json.load(connection.getresponse())

    def log_in(self, user: str = "tarn", password: str | None = None) -> str | None:
        """Returns the SQLSTATE of a refusal."""
        reply = self.call("login", user=user, password=password, application_name="page")
        self.headers["Authorization"] = f"Bearer {reply.get('token')}"
        return reply.get("error", {}).get("code")

    def run(self, sql: str) -> dict:
        return self.call("query", sql=sql)

    def rows(self, sql: str) -> list[list[str | None]]:
        reply = self.run(sql)
        assert reply["error"] is None
        return reply["results"][-1]["rows"]


@pytest.fixture
def tarn(tmp_path):
    with serve(tmp_path / "lake", tmp_path / "cache", HTTP) as server:
        yield server


@pytest.fixture
def console(tarn):
    client = Console(tarn.console)
    assert client.log_in() is None
    return client


def sessions(tarn) -> list[tuple]:
    return tarn.query("SELECT state, wait_event FROM pg_stat_activity WHERE application_name = 'page'")


def test_a_session_keeps_its_settings_and_its_transaction(tarn, console):
    console.rows("CREATE TABLE t (a int); SET app.tenant = 'north'")
    assert console.run("BEGIN; INSERT INTO t VALUES (1)")["status"] == "transaction"
    assert console.rows("SELECT a, current_setting('app.tenant') FROM t") == [["1", "north"]]
    assert [state for state, _ in sessions(tarn)] == ["idle in transaction"]
    assert console.run("SELECT 1 / 0")["status"] == "failed"
    console.rows("ROLLBACK; BEGIN; INSERT INTO t VALUES (2)")

    console.call("logout")
    eventually(lambda: not sessions(tarn))
    assert tarn.query("SELECT * FROM t") == []
    assert console.status("POST", "/api/query", '{"sql": "SELECT 1"}') == 401


def test_a_reply_has_exact_values_notices_and_the_place_of_an_error(console):
    reply = console.run("SELECT 9007199254740993 AS n, NULL, ''; DROP TABLE IF EXISTS t; SELECT 'é', nothing")
    assert reply["results"][0]["columns"][0] == {"name": "n", "type": "bigint"}
    assert [(it["rows"], it["tag"]) for it in reply["results"]] == [
        ([["9007199254740993", None, ""]], "SELECT 1"),
        ([], "DROP TABLE"),
    ]
    assert [notice["severity"] for notice in reply["notices"]] == ["NOTICE"]
    assert (reply["error"]["code"], reply["error"]["position"]) == ("42703", 77)


def test_a_long_result_is_cut_and_its_neighbours_commit(tarn, console):
    series = "SELECT * FROM generate_series(1, {})".format
    reply = console.run(f"CREATE TABLE t AS SELECT 1 AS a; {series(10_000)}; {series(10**12)}")
    assert [(len(it["rows"]), it["cut"]) for it in reply["results"][1:]] == [(10_000, False), (10_000, True)]
    assert tarn.query("SELECT * FROM t") == [(1,)]

    [wide] = console.run("SELECT repeat('x', 1 << 20) FROM generate_series(1, 40)")["results"]
    assert (len(wide["rows"]), wide["cut"]) == (31, True)


def test_the_history_has_a_cut_query_and_can_do_without_catalog_queries(tarn, console):
    console.rows("CREATE TABLE t AS SELECT 1 AS a; SET tarn.record_catalog_queries = off")
    kept = ["SELECT * FROM t, pg_class", "SELECT 1 / 0 FROM pg_class", "SELECT * FROM t, generate_series(1, 20000)"]
    for sql in ["SELECT * FROM tarn.running_queries", *kept]:
        console.run(sql)
    history = tarn.query("SELECT query FROM tarn.query_history WHERE application_name = 'page' ORDER BY query_id")
    assert [query for (query,) in history[2:]] == kept


def test_copy_shows_its_output_and_has_no_input(console):
    console.rows("CREATE TABLE t AS SELECT 1 AS a")
    assert console.rows("COPY t TO STDOUT (FORMAT csv, HEADER)") == [["a\n"], ["1\n"]]
    assert "no data to send" in console.run("COPY t FROM STDIN")["error"]["message"]
    assert console.rows("BEGIN; DECLARE c BINARY CURSOR FOR TABLE t; FETCH c") == [["\\x00000001"]]


def test_a_query_stops_when_it_is_canceled_or_abandoned(tarn, console):
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(console.run, SLEEP)
        eventually(lambda: sessions(tarn) == [("active", "PgSleep")])
        console.call("cancel")
        assert reply.result()["error"]["code"] == "57014"

    with closing(console.send("POST", "/api/query", json.dumps({"sql": SLEEP}))):
        eventually(lambda: sessions(tarn) == [("active", "PgSleep")])
    assert console.rows("SELECT 1") == [["1"]]


@pytest.mark.parametrize("ending", ["SET idle_session_timeout = 1", "SELECT pg_terminate_backend(pg_backend_pid())"])
def test_a_token_ends_with_its_session(ending, tarn, console):
    console.run(ending)
    eventually(lambda: not sessions(tarn))
    assert console.status("POST", "/api/query", '{"sql": "SELECT 1"}') == 401


def test_a_stopping_server_answers_the_run_that_is_under_way(tarn, console):
    with tarn.connect() as holder, tarn.connect() as idle, ThreadPoolExecutor() as threads:
        holder.execute("BEGIN; SELECT pg_advisory_xact_lock(1)")
        rows = threads.submit(
            console.rows, "SELECT pg_advisory_lock(1); SELECT repeat('x', 1000) FROM generate_series(1, 9000)"
        )
        eventually(lambda: ("active", "advisory") in sessions(tarn))
        tarn.process.terminate()
        # An idle session is told to go as soon as the server begins to stop.
        assert select.select([idle], [], [], 60)[0]
        holder.execute("COMMIT")
        assert len(rows.result()) == 9000
    assert tarn.process.wait(60) == 0


def test_logins_follow_the_rules_of_the_wire_over_tls(tmp_path):
    settings = HTTP | {"TARN_PASSWORD": "sésame"} | tls_settings(tmp_path)
    with serve(tmp_path / "lake", tmp_path / "cache", settings) as tarn:
        assert tarn.console.startswith("https://")
        assert Console(tarn.console).status("GET", "/health") == 200
        console = Console(tarn.console, ssl.create_default_context(cafile=tmp_path / "ca.pem"))
        assert console.log_in("tarn", "sésame") is None
        console.rows("""
            CREATE TABLE t (a int); CREATE USER bi PASSWORD 'p'; CREATE ROLE locked PASSWORD 'p';
            CREATE USER lapsed PASSWORD 'p' VALID UNTIL '2001-01-01'""")
        for user, password in [("tarn", None), ("tarn", ""), ("tarn", "p"), ("nobody", "p"), ("lapsed", "p")]:
            assert console.log_in(user, password) == "28P01"
        assert console.log_in("locked", "p") == "28000"
        assert console.log_in("bi\0user\0tarn", "p") == "08P01"
        assert console.log_in("bi", "p") is None
        assert console.run("SELECT * FROM t")["error"]["code"] == "42501"


def test_console_sessions_count_as_connections(tmp_path):
    with serve(tmp_path / "lake", tmp_path / "cache", HTTP | {"TARN_MAX_CONNECTIONS": "2"}) as tarn:
        assert [Console(tarn.console).log_in() for _ in range(3)] == [None, None, "53300"]


def test_other_sites_and_bad_requests_are_refused(tarn, console):
    query = '{"sql": "SELECT 1"}'
    for headers, status in [
        ({"Origin": tarn.console}, 200),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Authorization": "Bearer guess"}, 401),
        ({"Content-Type": "text/plain"}, 415),
    ]:
        assert console.status("POST", "/api/query", query, **headers) == status, headers
    assert console.status("GET", "/", Host="other.example") == 403
    assert console.status("GET", "/health", Host="other.example") == 200
    assert console.status("GET", "/api/query") == 405
    assert console.status("GET", "/../Cargo.toml") == 404
    assert console.status("POST", "/api/query", "{") == 400
    assert console.status("POST", "/api/login", json.dumps({"user": "x" * 9000})) == 413
    assert console.run("SELECT 1\0 WHERE false")["error"]["code"] == "08P01"
    with closing(console.send("GET", "/")) as connection:
        assert "default-src 'none'" in connection.getresponse().headers["Content-Security-Policy"]


def test_the_demo_finds_another_port_if_its_own_is_taken(tmp_path):
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # If this fails, another program has taken the port, which serves as well.
        with suppress(OSError):
            holder.bind(("127.0.0.1", 8432))
            holder.listen()
        with start(["demo", "--scale", "0.001"], {"TMPDIR": str(tmp_path)}) as tarn:
            assert urlsplit(tarn.console).port != 8432
            assert Console(tarn.console).status("GET", "/") == 200
