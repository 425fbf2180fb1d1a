import random
import socket

import pytest

from thinkmeter import InputError
from thinkmeter.demo.serve import Traffic, serve


@pytest.mark.parametrize("incident", [False, True])
def test_the_incident_takes_one_task_past_90_percent(calls, incident):
    traffic = Traffic(random.Random(1))
    traffic.incident = incident
    for job in traffic.jobs:
        traffic.run(job)
    agent = [call for call in calls if call.task == "fix-bug"]
    assert (sum(call.reasoning_tokens for call in agent) > 0.9 * sum(call.output_tokens for call in agent)) == incident
    assert min(call.duration_s for call in agent) > 1


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"cannot listen on 127.0.0.1:{port}"):
            serve(port, "127.0.0.1")
