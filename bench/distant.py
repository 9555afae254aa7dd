"""A bucket that seems far away: MinIO on loopback, behind a proxy that holds back each request."""

import fcntl
import multiprocessing
import os
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import minio
import urllib3
from harness import cpu_seconds, free_port

ACCESS_KEY, SECRET_KEY, BUCKET = "tarn-bench", "tarn-bench-secret", "lakes"
PIPE_BYTES = 1 << 20
REQUESTS, BYTES = 0, 1


@dataclass
class Bucket:
    location: str
    variables: dict[str, str]
    # So far: the requests, the bytes of their replies, and the CPU seconds of MinIO and of the proxy.
    usage: Callable[[], list[float]]


def relay(listener: socket.socket, store_port: int, delay: float, totals: Any) -> None:
    def count(what: int, amount: int) -> None:
        with totals.get_lock():
            totals[what] += amount

    def send_requests(client: socket.socket, store: socket.socket) -> None:
        # Reads have no body, so a blank line ends each.
        with suppress(OSError):
            while received := client.recv(1 << 16):
                if received.endswith(b"\r\n\r\n"):
                    count(REQUESTS, 1)
                    time.sleep(delay)
                store.sendall(received)
            store.shutdown(socket.SHUT_RDWR)

    def send_replies(client: socket.socket) -> None:
        # The bytes go through a pipe and are never copied, so that the proxy takes little of the shared cores.
        outlet, inlet = os.pipe()
        fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        with client, socket.create_connection(("127.0.0.1", store_port)) as store, suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=send_requests, args=(client, store)).start()
            while left := os.splice(store.fileno(), inlet, PIPE_BYTES):
                count(BYTES, left)
                while left:
                    left -= os.splice(outlet, client.fileno(), left)
            client.shutdown(socket.SHUT_RDWR)
        os.close(outlet)
        os.close(inlet)

    while True:
        threading.Thread(target=send_replies, args=(listener.accept()[0],)).start()


def upload(lake: Path, port: int, store: subprocess.Popen[bytes]) -> None:
    client = minio.Minio(f"127.0.0.1:{port}", ACCESS_KEY, SECRET_KEY, secure=False, region="us-east-1")
    while True:
        try:
            client.make_bucket(BUCKET)
            break
        except (urllib3.exceptions.HTTPError, minio.error.MinioException):
            if store.poll() is not None:
                raise
            time.sleep(0.1)
    for file in filter(Path.is_file, lake.rglob("*")):
        client.fput_object(BUCKET, f"lake/{file.relative_to(lake)}", str(file), part_size=128 << 20)
    os.sync()


@contextmanager
def distant_bucket(program: str, lake: Path, delay: float) -> Iterator[Bucket]:
    """Serves a copy of the lake, which is kept beside it."""
    port, home = free_port(), lake.parent / "minio"
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    environment |= {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY}
    # Without O_DIRECT it reads from the page cache, as a local run does.
    environment |= {f"MINIO_{name}": "off" for name in ["UPDATE", "BROWSER", "CALLHOME_ENABLE", "API_ODIRECT"]}
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", str(home / "data")]
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        processes = multiprocessing.get_context("fork")
        totals = processes.Array("q", 2)
        proxy = processes.Process(target=relay, args=(listener, port, delay, totals), daemon=True)
        proxy.start()
        variables = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{listener.getsockname()[1]}", "AWS_ALLOW_HTTP": "true"}
        variables |= {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY, "AWS_REGION": "us-east-1"}
    with subprocess.Popen(command, env=environment) as store:
        try:
            upload(lake, port, store)
            ids = [store.pid, proxy.pid or 0]
            yield Bucket(f"s3://{BUCKET}/lake", variables, lambda: [*totals[:], *map(cpu_seconds, ids)])
        finally:
            store.kill()
            proxy.kill()
