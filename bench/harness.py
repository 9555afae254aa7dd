"""What the benchmarks share: their data, and starting and watching the server."""

import math
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import deltalake
import duckdb

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tarn-bench"
EVENTS_PER_SCALE = 2_000_000
MEMORY_LIMIT = "6GB"


def generate_tpc(suite: str, scale: float, lake: Path) -> None:
    flags = [f"--scale-factor={scale}", f"--parts={math.ceil(scale * 2)}", "--row-group-bytes=32MB"]
    subprocess.run(["tpcgen-cli", suite, "parquet", *flags, "--quiet", f"--output-dir={lake}"], check=True)
    shutil.rmtree(lake / "dbgen_version", ignore_errors=True)
    for table in lake.iterdir():
        deltalake.convert_to_deltalake(table)


def generate_events(scale: float, lake: Path) -> None:
    with duckdb.connect() as db:
        db.execute((HERE / "events-data.sql").read_text().replace("$rows", str(int(scale * EVENTS_PER_SCALE))))
        for (table,) in db.execute("show tables").fetchall():
            properties = deltalake.WriterProperties(max_row_group_size=500_000, compression="SNAPPY")
            deltalake.write_deltalake(lake / table, db.table(table), writer_properties=properties)


def prepare(suite: str, scale: float) -> Path:
    """Make the suite's Delta tables and DuckDB's own copy of them, once."""
    home = DATA / f"{suite}-{scale:g}"
    if not (home / "ready").exists():
        print(f"generating {home}", file=sys.stderr)
        shutil.rmtree(home, ignore_errors=True)
        if suite == "events":
            generate_events(scale, home / "lake")
        else:
            generate_tpc(suite, scale, home / "lake")
        with duckdb.connect(home / "native.duckdb") as db:
            for table in tables(home):
                db.execute(f"create table {table.name} as from '{table}/*.parquet'")
        (home / "ready").touch()
    return home


def tables(home: Path) -> list[Path]:
    return sorted(t for t in (home / "lake").iterdir() if not t.name.startswith(("_", ".")))


def query_text(suite: str, path: Path | None) -> str:
    if path or suite == "events":
        return (path or HERE / "events.sql").read_text()
    return subprocess.run([HERE / "tpc-queries", suite], check=True, stdout=subprocess.PIPE, text=True).stdout


def load_queries(text: str, scale: float, only: list[str]) -> dict[str, str]:
    parts = re.split(r"^-- (q\d+)\n", text, flags=re.MULTILINE)[1:]
    queries = dict(zip(parts[::2], parts[1::2], strict=True))
    return {
        # TPC-H defines query 11's fraction as 0.0001 / scale.
        name: sql.strip().rstrip(";").replace("0.0001000000", f"{0.0001 / scale:.10f}")
        for name, sql in queries.items()
        if not only or name in only
    }


def link_copy(source: Path, target: Path) -> Path:
    """Copy Delta tables at no cost. Their files never change, so the copies can share them."""
    shutil.copytree(source, target, copy_function=os.link)
    return target


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def serve(binary: str, lake: Path, flags: list[str]) -> Iterator[tuple[str, int]]:
    """Start Tarn with an empty cache and no stored statistics; yield its URL and process id."""
    with tempfile.TemporaryDirectory(dir=lake.parent) as cache, start(binary, lake, Path(cache), flags) as server:
        yield server


@contextmanager
def start(
    binary: str,
    lake: str | Path,
    cache: Path,
    flags: list[str],
    variables: dict[str, str] | None = None,
    prepare: Callable[[], None] | None = None,
) -> Iterator[tuple[str, int]]:
    """As `serve`, with a given cache. No AWS variables reach it but these, and `prepare` runs first in its process."""
    port = free_port()
    command = [binary, "serve", "--lake", str(lake), "--cache-dir", str(cache), "--listen", f"127.0.0.1:{port}", *flags]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    environment |= {"TARN_MEMORY_LIMIT": MEMORY_LIMIT} | (variables or {})
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment, preexec_fn=prepare)  # noqa: PLW1509
    try:
        for _ in range(200):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        yield f"postgresql://tarn@127.0.0.1:{port}/tarn", server.pid
    finally:
        server.terminate()
        server.wait()


def ticks(pid: int) -> int:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))


def cpu_seconds(pid: int) -> float:
    return ticks(pid) / os.sysconf("SC_CLK_TCK")


def wait_until_idle(pid: int) -> float:
    """Let the server finish its background work, so that it slows no peer; return how long that took."""
    busy, before = 0.0, ticks(pid)
    while busy < 60:
        time.sleep(0.03)
        if (now := ticks(pid)) - before <= 1:
            break
        busy, before = busy + 0.03, now
    return busy


def anonymous_mib(pid: int) -> int:
    found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) // 1024 if found else 0


@dataclass
class Memory:
    """Resident anonymous memory, which leaves out the mapped cache."""

    first_mib: int
    peak_mib: int


@contextmanager
def watching_memory(pid: int) -> Iterator[Memory]:
    def watch() -> None:
        while not done.wait(0.01):
            memory.peak_mib = max(memory.peak_mib, anonymous_mib(pid))

    memory, done = Memory(first := anonymous_mib(pid), first), threading.Event()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield memory
    finally:
        done.set()
        watcher.join()
