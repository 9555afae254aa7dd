"""Installs pinned client software under target/tools, once."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = HERE.parents[1] / "target/tools/clients"


class InstallError(Exception):
    """Client software could not be installed."""


def _call(*command: str | Path, cwd: Path | None = None) -> None:
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InstallError(f"{command[0]}: {error}") from error
    if done.returncode:
        raise InstallError(f"{command[0]}: {(done.stderr or done.stdout)[-600:]}")


def _once(name: str, build: Callable[[Path, list[str]], None]) -> Path:
    """Build the folder for pins/NAME.txt unless a finished one for the same pins exists."""
    pins = (HERE / "pins" / f"{name}.txt").read_text().split()
    home = CACHE / f"{name}-{hashlib.sha256(' '.join(pins).encode()).hexdigest()[:10]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / ".ready").exists():
            print(f"installing {name} into {home}", file=sys.stderr, flush=True)
            shutil.rmtree(home, ignore_errors=True)
            build(home, pins)
            (home / ".ready").touch()
    return home


def python(name: str, prepare: Path | None = None) -> Path:
    """Return the interpreter of a virtual environment; `prepare` is a script run once inside it."""

    def build(home: Path, pins: list[str]) -> None:
        _call("uv", "venv", "--no-project", "--python", "3.11", home)
        _call("uv", "pip", "install", "--python", home / "bin/python", *pins)
        if prepare:
            _call(home / "bin/python", "-B", prepare, cwd=home)

    return _once(name, build) / "bin/python"


def conda(name: str) -> Path:
    """Return the prefix of a conda environment."""

    def build(home: Path, pins: list[str]) -> None:
        _call(
            "micromamba",
            "create",
            "--yes",
            "--quiet",
            "--prefix",
            home,
            "--override-channels",
            "--channel",
            "conda-forge",
            *pins,
        )

    return _once(name, build)


def postgres_bin() -> Path:
    """Return the folder holding version 18 of psql, pg_dump and pg_restore."""
    chosen = os.environ.get("TARN_PG_BIN")
    return Path(chosen) if chosen else conda("postgres") / "bin"


def node_modules() -> Path:
    """Return the folder holding node-postgres."""

    def build(home: Path, pins: list[str]) -> None:
        home.mkdir()
        _call("npm", "install", "--prefix", home, "--ignore-scripts", "--no-audit", "--no-fund", *pins)

    return _once("node", build) / "node_modules"


def jdbc_jar() -> Path:
    """Return Debian's build of the JDBC driver, unpacked without touching the system."""

    def build(home: Path, pins: list[str]) -> None:
        (home / "lists/partial").mkdir(parents=True)
        apt = ["apt-get", "-o", f"Dir::State::Lists={home}/lists", "-o", f"Dir::Cache={home}"]
        _call(*apt, "update")
        _call(*apt, "download", *pins, cwd=home)
        for package in home.glob("*.deb"):
            _call("dpkg-deb", "--extract", package, home)
        shutil.rmtree(home / "lists")

    return _once("jdbc", build) / "usr/share/java/postgresql.jar"
