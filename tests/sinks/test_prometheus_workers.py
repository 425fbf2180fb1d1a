import json
import os
import subprocess
import sys

import pytest

WORKERS = """
import json, os, sys
import thinkmeter
from prometheus_client import REGISTRY
from thinkmeter.demo.vendor import Reply, Vendor

thinkmeter.configure(max_label_sets=4)
client = thinkmeter.wrap(Vendor(Reply("Yes")).openai())
for worker, count in enumerate(json.loads(sys.argv[1])):
    if not os.fork():
        for number in range(count):
            client.chat.completions.create(model=f"m{worker}-{number}", messages=[])
            thinkmeter.configure(labels=[])  # a new sink must not lose the old one's totals
        os._exit(0)
    os.wait()
samples = [sample for family in REGISTRY.collect() for sample in family.samples]
calls = {one.labels["model"]: one.value for one in samples if one.name == "thinkmeter_calls_total"}
print(json.dumps([calls, REGISTRY.get_sample_value("thinkmeter_start_time_seconds")]))
"""


def run(directory, *calls_per_worker, program=WORKERS):
    environment = os.environ | {"PROMETHEUS_MULTIPROC_DIR": str(directory)}
    command = [sys.executable, "-c", program, json.dumps(calls_per_worker)]
    return json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)


def test_workers_share_their_totals_their_cap_and_their_start_time_until_the_files_are_removed(tmp_path):
    calls, started = run(tmp_path, 3, 5)
    assert calls == {"m0-0": 1, "m0-1": 1, "m0-2": 1, "m1-0": 1, "other": 4}

    assert run(tmp_path, 0, 2) == [calls | {"m1-0": 2, "other": 5}, started]

    for path in tmp_path.glob("*.db"):
        path.unlink()
    calls, restarted = run(tmp_path, 0, 0, 1)
    assert calls == {"m2-0": 1}
    assert restarted > started


def test_a_server_may_empty_the_directory_between_loading_the_program_and_forking(tmp_path):
    empty = f"for name in os.listdir({str(tmp_path)!r}): os.remove(os.path.join({str(tmp_path)!r}, name))\n"
    calls, started = run(tmp_path, 1, 1, program=WORKERS.replace("for worker,", f"{empty}for worker,"))
    assert calls == {"m0-0": 1, "m1-0": 1}
    assert started > 0


def test_a_missing_directory_is_named(tmp_path):
    with pytest.raises(subprocess.CalledProcessError) as failure:
        run(tmp_path / "gone")
    assert b"PROMETHEUS_MULTIPROC_DIR must name a directory" in failure.value.stderr
