"""A wrapped client in its users' own tests and type checks."""

import subprocess
import sys
from unittest import mock

import httpx
import ollama
import openai
import pytest
import vcr

import thinkmeter
from thinkmeter.demo.vendor import Reply, Vendor

MESSAGES = [{"role": "user", "content": "Hello"}]
REPLY = Reply("Hi", input_tokens=10, reasoning_tokens=90, visible_tokens=2)
USAGE = {"prompt_tokens": 10, "completion_tokens": 92}
COMPLETION = {"choices": [{"index": 0, "message": {"content": "Hi"}, "finish_reason": "stop"}], "usage": USAGE}


def ask(client, stream=False):
    answer = client.chat.completions.create(model="gpt-5", messages=MESSAGES, stream=stream)
    return "".join(c.choices[0].delta.content or "" for c in answer) if stream else answer.choices[0].message.content


def test_a_patched_method_is_called_in_place_of_the_vendor(calls):
    client = thinkmeter.wrap(Vendor(REPLY).openai())
    with mock.patch.object(client.chat.completions, "create", autospec=True) as create:
        ask(client)
    create.assert_called_once_with(model="gpt-5", messages=MESSAGES, stream=False)
    assert calls == []
    assert (ask(client), len(calls)) == ("Hi", 1)


def test_the_hooked_method_can_be_patched_and_restored(calls):
    client = thinkmeter.wrap(Vendor(REPLY).openai())
    with mock.patch("openai._base_client.SyncAPIClient.request", autospec=True) as request:
        ask(client)
    assert (request.call_count, calls) == (1, [])
    assert (ask(client), len(calls)) == ("Hi", 1)


@pytest.mark.parametrize("autospec", [None, True])
def test_a_patched_class_can_be_wrapped(autospec):
    with mock.patch("ollama.Client", autospec=autospec) as patched:
        thinkmeter.wrap(ollama.Client()).chat("tiny")
    patched.return_value.chat.assert_called_once_with("tiny")


def test_respx(calls, respx_mock):
    route = respx_mock.post("https://api.openai.com/v1/chat/completions").respond(json=COMPLETION)
    client = openai.OpenAI(api_key="none", base_url="https://api.openai.com/v1", http_client=httpx.Client())
    assert ask(thinkmeter.wrap(client)) == "Hi"
    assert (route.call_count, calls[0].output_tokens) == (1, 92)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("recorded_wrapped", [False, True])
def test_vcrpy(calls, tmp_path, recorded_wrapped, stream):
    cassette = str(tmp_path / "cassette.yaml")
    with Vendor(REPLY).listening() as url, vcr.use_cassette(cassette):
        client = openai.OpenAI(api_key="none", base_url=f"{url}/v1")
        assert ask(thinkmeter.wrap(client) if recorded_wrapped else client, stream) == "Hi"
    with vcr.use_cassette(cassette, record_mode="none"):
        assert ask(thinkmeter.wrap(openai.OpenAI(api_key="none", base_url=f"{url}/v1")), stream) == "Hi"
    assert len(calls) == 1 + recorded_wrapped
    if recorded_wrapped or not stream:
        assert calls[-1].output_tokens == 92
    else:  # the recording has no usage in it
        assert calls[-1].usage_source == "estimated"


TYPED_PROGRAM = """
from typing import assert_type
import anthropic, ollama, openai, thinkmeter
from google import genai

assert_type(thinkmeter.wrap(openai.OpenAI()), openai.OpenAI)
assert_type(thinkmeter.wrap(anthropic.AsyncAnthropic()), anthropic.AsyncAnthropic)
assert_type(thinkmeter.wrap(genai.Client()), genai.Client)
assert_type(thinkmeter.unwrap(thinkmeter.wrap(ollama.Client())), ollama.Client)

@thinkmeter.task("triage")
def triage(ticket: str) -> int:
    return len(ticket)

assert_type(triage("ticket"), int)
with thinkmeter.capture() as calls, thinkmeter.task("triage") as task:
    assert_type(calls[0].cost_usd, float | None)
    assert_type(task.id, str)
"""


@pytest.mark.integration
def test_mypy_keeps_the_clients_type(request):
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file=", "-c", TYPED_PROGRAM]
    result = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
