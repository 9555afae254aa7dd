"""Concurrent writers, whose server is killed or whose store misbehaves."""

import os
import random
import subprocess
import sys

from support import Fault, s3_settings, serve
from workload import UNKNOWN, Workload

IO_ERROR = "58030"


def test_kills_lose_nothing(pytestconfig):
    kills = [sys.executable, pytestconfig.rootpath / "bench/kills", "--kills=12", "--seed=7"]
    subprocess.run([*kills, "--tarn", os.environ["TARN_BINARY"]], check=True)


def test_a_faulty_store_loses_nothing(store, proxy, bucket_lake, tmp_path):
    chance, outage = random.Random(7), 0

    def fault():
        """Mostly one request at a time, which the client repeats, and now and then a run that outlasts its patience."""
        nonlocal outage
        outage = outage - 1 if outage else 70 * (chance.random() < 0.003)
        if outage:
            return chance.choice([Fault.THROTTLING, Fault.ERROR_AFTER])
        return chance.choice(list(Fault)) if chance.random() < 0.1 else None

    impatient = s3_settings(proxy.endpoint) | {"AWS_READ_TIMEOUT": f"{proxy.DELAY / 2}s", "TARN_LOG": "tarn=error"}
    with serve(bucket_lake, tmp_path / "first", s3_settings(store)) as tarn, tarn.connect() as connection:
        workload = Workload(connection, seed=7, errors={IO_ERROR, UNKNOWN})
    for turn in range(2):
        with serve(bucket_lake, tmp_path / "cache", impatient) as tarn:
            proxy.fault = fault
            with workload.running(tarn.connect, answers=30):
                pass
            proxy.fault = lambda: None
        proxy.wait_until_idle()
        with serve(bucket_lake, tmp_path / f"fresh-{turn}", s3_settings(store)) as tarn, tarn.connect() as connection:
            workload.verify(connection, s3_settings(store))
    assert workload.counts["acknowledged"] > 0
