"""Concurrent writers, whose server is killed or whose store misbehaves."""

import os
import random
import subprocess
import sys
from collections import Counter

from support import Fault, s3_settings, serve
from workload import UNKNOWN, Workload

IO_ERROR = "58030"


def test_kills_lose_nothing(pytestconfig):
    kills = [sys.executable, pytestconfig.rootpath / "bench/kills", "--kills=12", "--seed=7"]
    subprocess.run([*kills, "--tarn", os.environ["TARN_BINARY"]], check=True)


def test_a_faulty_store_loses_nothing(store, proxy, bucket_lake, tmp_path):
    chance, refusals = random.Random(7), Counter()

    def fault(method, path):
        if refusals[path]:
            refusals[path] -= 1
            return Fault.REFUSAL
        # Now and then a commit meets so many faults that its outcome may stay unknown.
        if method == "PUT" and path.endswith(".json") and chance.random() < 0.1:
            refusals[path] = chance.randrange(10)
            return chance.choice([Fault.ERROR, Fault.ERROR_AFTER, Fault.DELAY])
        brief = [fault for fault in Fault if fault is not Fault.DELAY]
        return chance.choice(brief) if chance.random() < 0.05 else None

    impatient = s3_settings(proxy.endpoint) | {"AWS_READ_TIMEOUT": f"{proxy.DELAY / 2}s", "TARN_LOG": "tarn=error"}
    with serve(bucket_lake, tmp_path / "first", s3_settings(store)) as tarn, tarn.connect() as connection:
        workload = Workload(connection, seed=7, errors={IO_ERROR, UNKNOWN})
    for turn in range(2):
        with serve(bucket_lake, tmp_path / "cache", impatient) as tarn:
            proxy.fault = fault
            with workload.running(tarn.connect, answers=30):
                pass
            proxy.fault = lambda method, path: None
        proxy.wait_until_idle()
        with serve(bucket_lake, tmp_path / f"fresh-{turn}", s3_settings(store)) as tarn, tarn.connect() as connection:
            workload.verify(connection, s3_settings(store))
    assert workload.counts["acknowledged"] > 0
