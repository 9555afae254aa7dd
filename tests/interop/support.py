"""A running Tarn, a proxy that records and disturbs what it asks of a store, and sample rows."""

import datetime
import decimal
import enum
import http.client
import http.server
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pyarrow
import trustme

ACCESS_KEY = "tarn-test"
SECRET_KEY = "tarn-test-secret"
BUCKET = "lakes"


def s3_settings(endpoint: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": f"http://{endpoint}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    }


def tls_settings(home: Path) -> dict[str, str]:
    """Makes a certificate for 127.0.0.1, whose authority is in `home`/ca.pem."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(home / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(home / "cert.pem")
    certificate.private_key_pem.write_to_path(home / "key.pem")
    return {"TARN_TLS_CERT": f"{home}/cert.pem", "TARN_TLS_KEY": f"{home}/key.pem"}


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def sales(ids: range) -> pyarrow.Table:
    """Rows that follow from their ids, with NULLs and text outside ASCII."""
    start = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
    return pyarrow.table(
        {
            "id": pyarrow.array(ids, pyarrow.int64()),
            "region": [["north", "south", "østfold"][i % 3] for i in ids],
            "units": pyarrow.array([i % 17 if i % 5 else None for i in ids], pyarrow.int32()),
            "price": pyarrow.array([decimal.Decimal(i * 37 % 10_000) / 100 for i in ids], pyarrow.decimal128(9, 2)),
            "sold": [start + datetime.timedelta(minutes=i) for i in ids],
        }
    )


@dataclass
class Tarn:
    port: int
    process: subprocess.Popen
    console: str | None = None
    """The URL of the HTTP port."""

    def connect(self) -> psycopg.Connection:
        return psycopg.connect(host="127.0.0.1", port=self.port, user="tarn", autocommit=True)

    def query(self, sql: str) -> list[tuple]:
        with self.connect() as connection:
            return connection.execute(sql).fetchall()

    def psql(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
        command = ["psql", "-X", "-w", "-h", "127.0.0.1", "-p", str(self.port), "-U", "tarn", *arguments]
        environment = {"PATH": os.environ["PATH"], "PGCLIENTENCODING": "UTF8"} | variables
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)


def serve(lake: str | Path, cache: Path, variables: dict[str, str] | None = None) -> AbstractContextManager[Tarn]:
    return start(["serve", "--lake", lake, "--cache-dir", cache], variables or {})


def demo(home: Path, scale: float) -> AbstractContextManager[Tarn]:
    """The demo, with its lake in a folder under `home`."""
    return start(["demo", "--scale", str(scale)], {"TMPDIR": str(home), "TARN_HTTP": "127.0.0.1:0"})


@contextmanager
def start(arguments: list[str | Path], variables: dict[str, str]) -> Iterator[Tarn]:
    """Runs Tarn with no variables but these, so that it finds no credentials of the person who runs the tests."""
    command = [os.environ["TARN_BINARY"], *arguments, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = int(process.stdout.readline().rpartition(":")[2])
            has_console = "TARN_HTTP" in variables or arguments[0] == "demo"
            yield Tarn(port, process, process.stdout.readline().split()[-1] if has_console else None)
        finally:
            process.terminate()
    assert process.returncode == 0


class Fault(enum.Enum):
    ERROR = "500, and the store never hears of the request"
    THROTTLING = "503, likewise"
    REFUSAL = "400, likewise, which the client does not repeat"
    ERROR_AFTER = "500, though the store has done as asked"
    HANG_UP = "no reply, though the store has done as asked"
    SHORT_READ = "a reply that breaks off halfway"
    DELAY = "the store gets the request late"


class Proxy(http.server.ThreadingHTTPServer):
    """Passes requests on to a store, and keeps their paths. It asks `fault` what is to go wrong with each."""

    DELAY = 2
    request_queue_size = 128

    def __init__(self, store: str):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.store = store
        self.endpoint = f"127.0.0.1:{self.server_port}"
        self.paths: list[str] = []
        self.fault: Callable[[str, str], Fault | None] = lambda method, path: None
        self.busy: set[object] = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def process_request(self, request, client_address) -> None:
        self.busy.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request) -> None:
        super().shutdown_request(request)
        self.busy.discard(request)

    def handle_error(self, request, client_address) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def wait_until_idle(self) -> None:
        while self.busy:
            time.sleep(0.01)

    def take_data_requests(self) -> list[str]:
        """The requests for data files since the last call."""
        paths, self.paths = self.paths, []
        return [path for path in paths if path.partition("?")[0].endswith(".parquet") and "_delta_log" not in path]


class Forwarder(http.server.BaseHTTPRequestHandler):
    def forward(self) -> None:
        self.server.paths.append(self.path)
        fault = self.server.fault(self.command, self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if status := {Fault.ERROR: 500, Fault.THROTTLING: 503, Fault.REFUSAL: 400}.get(fault):
            return self.reply(status)
        if fault is Fault.DELAY:
            time.sleep(self.server.DELAY)
        with closing(http.client.HTTPConnection(self.server.store)) as store:
            # The Host header goes on unchanged, since the request's signature covers it.
            store.request(self.command, self.path, body or None, dict(self.headers))
            response = store.getresponse()
            content = response.read()
        if fault is Fault.ERROR_AFTER:
            self.reply(500)
        elif fault is not Fault.HANG_UP:
            headers = {name.title(): value for name, value in response.getheaders()}
            kept = {name: value for name, value in headers.items() if name not in ("Transfer-Encoding", "Connection")}
            self.reply(response.status, {"Content-Length": str(len(content))} | kept)
            self.wfile.write(content[: len(content) // 2] if fault is Fault.SHORT_READ else content)

    def reply(self, status: int, headers: dict[str, str] | None = None) -> None:
        self.send_response_only(status)
        for name, value in (headers or {"Content-Length": "0"}).items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward
