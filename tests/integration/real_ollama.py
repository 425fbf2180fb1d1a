"""A real Ollama server with a real, tiny model. Import `ollama_url` into a conftest.py to use it."""

import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.support import free_port, missing, require, running

MODEL = "smol"
WEIGHTS = "HuggingFaceTB/SmolLM2-135M-Instruct"
HOME = Path(__file__).parents[2] / ".cache" / "ollama-home"

# The model was never trained to reason. This template opens a thought for it, which it seldom closes.
# On a busy machine, one thread is many times faster than several that wait for each other.
MODELFILE = '''FROM .
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
{{ if .Think }}<think>{{ end }}"""
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
PARAMETER seed 7
'''


@pytest.fixture(scope="session")
def ollama_url():
    program = require("ollama")
    HOME.mkdir(parents=True, exist_ok=True)
    url = f"http://127.0.0.1:{free_port()}"
    settings = {"HOME": str(HOME), "OLLAMA_HOST": url, "OLLAMA_MODELS": str(HOME / "models"), "OLLAMA_NO_CLOUD": "1"}
    environment = os.environ | settings
    with running([program, "serve"], url, env=environment):
        if not has_model(url):
            create = [program, "create", MODEL]
            created = subprocess.run(create, cwd=downloaded_weights(), env=environment, capture_output=True, text=True)
            assert created.returncode == 0, created.stderr[-500:]
        yield url


def has_model(url):
    with urllib.request.urlopen(f"{url}/api/tags") as tags:
        return f'"{MODEL}:latest"'.encode() in tags.read()


def downloaded_weights():
    """Fetched by a child process, since the tests' own sockets reach only loopback."""
    folder = HOME / "weights"
    options = {"local_dir": str(folder), "allow_patterns": ["*.json", "merges.txt", "model.safetensors"]}
    fetch = f"import huggingface_hub; huggingface_hub.snapshot_download({WEIGHTS!r}, **{options})"
    result = subprocess.run([sys.executable, "-c", fetch], capture_output=True, text=True)
    if result.returncode:
        missing(f"{WEIGHTS} could not be downloaded: {result.stderr[-500:]}")
    (folder / "Modelfile").write_text(MODELFILE)
    return folder
