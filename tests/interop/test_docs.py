"""Runs every example in the README and the manual."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import Tarn, demo, serve, tls_settings

ROOT = Path(__file__).parents[2]
FIXTURE = Path(__file__).with_name("docs_fixture.sql")

# Shell commands that are left out, by how they begin after any variables.
NOT_RUN = {
    "cargo install": "It makes a release build.",
    "cargo run --release": "It makes a release build. The demo itself is run for these tests.",
    "cargo test": "CI runs the tests, and some of these need another server or a release build.",
    "docker": "It needs a Docker engine.",
    "tarn serve --lake s3://": "It needs a cloud's bucket. test_lakes.py does the same with MinIO.",
    "tests/interop/run": "It would run these tests again.",
    "uv run --no-project": "It takes hours. test_random.py runs a few hundred of its queries.",
}
# These are all that a shell example finds besides `tarn`, so that any other program fails unless it is listed above.
PROGRAMS = ["psql"]
# A server runs until it is stopped, so an example's is stopped once it listens.
TARN_FUNCTION = """
tarn() {
    coproc SERVER { exec "$TARN_BINARY" "$@"; }
    local id=$SERVER_PID
    read -r -u "${SERVER[0]}" && kill "$id" && wait "$id"
}
"""


def examples(page: Path) -> list[tuple[str, str]]:
    """The language and the text of each fenced block that is not a sketch or a sample of output."""
    blocks = re.findall(r"^ *```(\w*)\n(.*?)^ *```$", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in blocks if language not in ("text", "yaml")]


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples(page)]


def commands(script: str) -> list[tuple[str, str | None]]:
    """Each line, with the entry of NOT_RUN that covers it."""
    lines = script.replace("\\\n", "").splitlines()
    bare = [re.sub(r"^(\w+=('[^']*'|\S*) )*", "", line) for line in lines]
    return [(line, next(filter(it.startswith, NOT_RUN), None)) for line, it in zip(lines, bare, strict=True)]


class Stage:
    """Where one page's examples run."""

    def __init__(self, tarn: Tarn, home: Path):
        self.home = home
        self.stand_ins = {
            r"(?<![\w/.])/data\b": f"{home}/data",
            r"\bs3://": f"{home}/data/",
            r"(--listen|--http) \S+": r"\1 127.0.0.1:0",
            r"http://(127\.0\.0\.1|localhost):8432": tarn.console,
            r"\b(127\.0\.0\.1|localhost):5432": f"127.0.0.1:{tarn.port}",
            r"server\.pem": "cert.pem",
            r"server\.key": "key.pem",
        }
        self.own_addresses = {f"127.0.0.1:{tarn.port}", tarn.console.removeprefix("http://")}
        self.variables = {
            "HOME": str(home),
            "PATH": str(home / "bin"),
            "PGCLIENTENCODING": "UTF8",
            "PGHOST": "127.0.0.1",
            "PGPORT": str(tarn.port),
            "PGUSER": "tarn",
            "TARN_BINARY": os.path.abspath(os.environ["TARN_BINARY"]),
            "TARN_LISTEN": "127.0.0.1:0",
        }
        tls_settings(home)
        (home / "bin").mkdir()
        for program in PROGRAMS:
            (home / "bin" / program).symlink_to(shutil.which(program))

    def run(self, language: str, text: str) -> None:
        match language:
            case "sql":
                self.execute(["psql", "-X", "-v", "ON_ERROR_STOP=1"], text)
            case "sh":
                script = "\n".join(line for line, reason in commands(text) if reason is None)
                self.execute([shutil.which("bash"), "-e", "-o", "pipefail"], TARN_FUNCTION + script)
            case "python":
                self.execute([sys.executable], text)
            case "json":
                json.loads(text)
            case _:
                pytest.fail(f"a block is fenced as {language!r}, which nothing runs:\n{text}")

    def execute(self, command: list[str], text: str) -> None:
        for pattern, stand_in in self.stand_ins.items():
            text = re.sub(pattern, stand_in, text)
        addresses = set(re.findall(r"\w://(?:[^\s/@]*@)?([\w.:-]+)", text))
        assert addresses <= self.own_addresses, f"an example names an address that has no stand-in:\n{text}"
        done = subprocess.run(
            command,
            input=text,
            cwd=self.home,
            env=self.variables,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, f"{shlex.join(command)} failed on:\n{text}\n{done.stderr}"


@pytest.fixture(scope="module")
def demo_lake(tmp_path_factory):
    home = tmp_path_factory.mktemp("demo")
    with demo(home, 0.001):
        return shutil.copytree(next(home.glob("tarn-demo-*/lake")), home / "lake")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, demo_lake, tmp_path):
    lake = shutil.copytree(demo_lake, tmp_path / "demo")
    with serve(lake, tmp_path / "cache", {"TARN_HTTP": "127.0.0.1:0"}) as tarn:
        stage = Stage(tarn, tmp_path)
        for language, text in [("sql", FIXTURE.read_text()), *examples(page)]:
            stage.run(language, text)


def test_each_exception_is_still_needed():
    scripts = [text for page in PAGES for language, text in examples(page) if language == "sh"]
    assert {reason for script in scripts for _, reason in commands(script)} - {None} == set(NOT_RUN)
