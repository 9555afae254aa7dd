"""Runs real PostgreSQL clients against a server and reports one line per step.

A scenario is a child process. It prints `@plan NAME` for each step before it starts, then
`@ok NAME` or `@fail NAME<tab>WHY`. A planned step with no verdict counts as failed, so the
number of steps is the same whether the server works, hangs or is absent.
"""

import argparse
import contextlib
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import install

SCENARIOS = install.HERE / "scenarios"
Launch = tuple[list[str | Path], dict[str, str]]


@dataclass(frozen=True)
class Client:
    """How to install and start one scenario, and the seconds it may take."""

    launch: Callable[[str], Launch]
    limit: int = 180
    stretch: bool = False


def in_venv(pins: str, prepare: Path | None = None) -> Callable[[str], Launch]:
    return lambda name: ([install.python(pins, prepare), SCENARIOS / f"check_{name}.py"], {})


def with_postgres_tools(name: str) -> Launch:
    return [sys.executable, SCENARIOS / f"check_{name}.py"], {"CHECK_PG_BIN": str(install.postgres_bin())}


def with_odbc(name: str) -> Launch:
    lib = install.conda("odbc") / "lib"
    env = {"LD_LIBRARY_PATH": str(lib), "CHECK_ODBC_DRIVER": str(lib / "psqlodbcw.so")}
    return in_venv("drivers")(name)[0], env


def with_java(_name: str) -> Launch:
    return ["java", "-Dfile.encoding=UTF-8", "-cp", install.jdbc_jar(), SCENARIOS / "CheckJdbc.java"], {}


def with_node(_name: str) -> Launch:
    return ["node", SCENARIOS / "check_node.cjs"], {"NODE_PATH": str(install.node_modules())}


CLIENTS = {
    "psql": Client(with_postgres_tools),
    "psycopg3": Client(in_venv("drivers")),
    "psycopg2": Client(in_venv("drivers")),
    "asyncpg": Client(in_venv("drivers")),
    "sqlalchemy": Client(in_venv("drivers")),
    "pandas": Client(in_venv("frames")),
    "adbc": Client(in_venv("frames")),
    "duckdb": Client(in_venv("duckdb")),
    "jdbc": Client(with_java),
    "node": Client(with_node),
    "odbc": Client(with_odbc),
    "superset": Client(in_venv("superset", SCENARIOS / "superset_setup.py"), limit=480),
    "dbt": Client(in_venv("dbt"), limit=900),
    "pg_dump": Client(with_postgres_tools, stretch=True),
}


def report(tally: Counter[str], client: str, step: str, failure: str | None) -> None:
    tally["passed" if failure is None else "failed"] += 1
    line = f"ok   {client}: {step}" if failure is None else f"FAIL {client}: {step}: {failure}"
    print(" ".join(line.splitlines()), flush=True)


def end_group(child: subprocess.Popen[str]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)


def run_client(name: str, url: str, limit: float, work: Path) -> Counter[str]:
    tally: Counter[str] = Counter()
    env = {key: value for key, value in os.environ.items() if not key.startswith(("PG", "PYTHON", "DBT_"))}
    env |= {
        "CHECK_URL": url,
        "CHECK_SCHEMA": f"chk_{name}_{secrets.token_hex(4)}",
        "CHECK_FIXTURES": str(install.HERE / "fixtures"),
        "DO_NOT_TRACK": "1",
        "LC_ALL": "C.UTF-8",
        "PGCONNECT_TIMEOUT": "10",
        "PYTHONPYCACHEPREFIX": str(install.CACHE / "bytecode"),
        "TZ": "UTC",
    }
    stderr = work / "stderr.txt"
    try:
        command, extra = CLIENTS[name].launch(name)
        with stderr.open("w") as sink:
            child = subprocess.Popen(
                command,
                cwd=work,
                env=env | extra,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=sink,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
    except (install.InstallError, OSError) as error:
        report(tally, name, "install and start the client", str(error))
        return tally

    timer = threading.Timer(limit, end_group, [child])
    timer.start()
    pending: list[str] = []
    try:
        for line in child.stdout or ():
            word, _, rest = line.rstrip("\n").partition(" ")
            step, _, why = rest.partition("\t")
            if word == "@plan":
                pending.append(step)
            elif word in ("@ok", "@fail") and step in pending:
                pending.remove(step)
                report(tally, name, step, why if word == "@fail" else None)
        child.wait()
        timed_out = timer.finished.is_set() or child.returncode == -signal.SIGKILL
    finally:
        timer.cancel()
        end_group(child)

    cause = f"time limit of {limit:g} s reached"
    if not timed_out:
        cause = f"client exited with {child.returncode}: {stderr.read_text(errors='replace')[-600:]}"
    for position, step in enumerate(pending if pending or tally else ["start the client"]):
        report(tally, name, step, "not reached" if position else cause)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(prog="run", description="Check a server with real PostgreSQL clients.")
    parser.add_argument("--url", required=True, help="postgresql://user@127.0.0.1:PORT/db")
    parser.add_argument("--stretch", action="store_true", help="also run the optional clients (pg_dump)")
    parser.add_argument("--time-limit", type=float, metavar="SECONDS", help="replace each client's limit")
    parser.add_argument("clients", nargs="*", metavar="CLIENT", help=", ".join(CLIENTS))
    args = parser.parse_args()
    target = urlsplit(args.url)
    if not (target.scheme == "postgresql" and target.username and target.port and target.path[1:]):
        parser.error("--url must look like postgresql://user@127.0.0.1:PORT/db")
    if unknown := [name for name in args.clients if name not in CLIENTS]:
        parser.error(f"unknown client: {', '.join(unknown)}")

    names = args.clients or [name for name, client in CLIENTS.items() if not client.stretch]
    names += [name for name, client in CLIENTS.items() if client.stretch and args.stretch]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    total: Counter[str] = Counter()
    for name in dict.fromkeys(names):
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="tarn-check-") as work:
            tally = run_client(name, args.url, args.time_limit or CLIENTS[name].limit, Path(work))
        print(f"---- {name}: {tally['passed']}/{tally.total()} in {time.monotonic() - started:.1f} s")
        total += tally
    print(f"{total['passed']} passed, {total['failed']} failed")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
