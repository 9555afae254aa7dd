import os
import socket
import subprocess
import tempfile
import time

import minio
import pytest
import urllib3
from support import ACCESS_KEY, BUCKET, SECRET_KEY, Proxy, s3_settings


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """The endpoint of a MinIO with one empty bucket."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoint = f"127.0.0.1:{probe.getsockname()[1]}"
    home = tmp_path_factory.mktemp("minio")
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    with subprocess.Popen(["minio", "server", "--quiet", "--address", endpoint, home / "data"], env=environment) as run:
        try:
            make_bucket_when_ready(endpoint, run)
            yield endpoint
        finally:
            run.kill()


def make_bucket_when_ready(endpoint: str, process: subprocess.Popen) -> None:
    client = minio.Minio(endpoint, access_key=ACCESS_KEY, secret_key=SECRET_KEY, secure=False, region="us-east-1")
    deadline = time.monotonic() + 120
    while True:
        try:
            return client.make_bucket(BUCKET)
        except (urllib3.exceptions.HTTPError, minio.error.MinioException):
            if process.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


@pytest.fixture
def bucket_lake(tmp_path):
    """A location in the bucket that no other test uses."""
    return f"s3://{BUCKET}/{tmp_path.name}"


@pytest.fixture
def proxy(store):
    with Proxy(store) as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def postgres():
    """The connection string of an empty PostgreSQL, which listens only on a socket of its own."""
    # PostgreSQL refuses to run as root, so root runs it as an ordinary user of a new namespace.
    ordinary = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory() as home:
        create = ["initdb", "--locale=C", "--encoding=UTF8", "--username=postgres", "--auth=trust", "--no-sync"]
        subprocess.run([*ordinary, *create, f"{home}/data"], check=True, stdout=subprocess.DEVNULL)
        control = [*ordinary, "pg_ctl", "--silent", "--pgdata", f"{home}/data", "--log", f"{home}/log"]
        subprocess.run([*control, "-o", f"-h '' -k {home} -c timezone=UTC -c fsync=off", "start"], check=True)
        try:
            yield f"host={home} user=postgres"
        finally:
            subprocess.run([*control, "stop"], check=True)


@pytest.fixture(params=["folder", "bucket"])
def site(request, tmp_path):
    """A lake's location, and the settings that reach it."""
    if request.param == "folder":
        return str(tmp_path / "lake"), None
    return request.getfixturevalue("bucket_lake"), s3_settings(request.getfixturevalue("store"))
