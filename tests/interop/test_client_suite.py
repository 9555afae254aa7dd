"""The quick scenarios of `tests/clients`."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import serve

RUN = Path(__file__).parents[1] / "clients" / "run"


@pytest.mark.parametrize("client", ["psql", "psycopg3", "psycopg2", "asyncpg", "sqlalchemy"])
def test_every_step_passes(client, tmp_path):
    environment = os.environ | {"TARN_PG_BIN": str(Path(shutil.which("psql")).parent)}
    with serve(tmp_path / "lake", tmp_path / "cache") as tarn:
        command = [RUN, "--url", f"postgresql://tarn@127.0.0.1:{tarn.port}/tarn", client]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    failures = [line for line in result.stdout.splitlines() if line.startswith("FAIL")]
    assert result.returncode == 0, "\n".join([*failures, result.stderr])
