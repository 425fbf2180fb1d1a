"""thinkmeter as users install it, away from the checkout. The git install has only what is committed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import require

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]
CLEAN = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}


def uv(*words):
    subprocess.run([require("uv"), "--quiet", *words], check=True)


def installed(folder, requirement):
    """A function that runs a program of a new environment, in a folder outside the checkout."""
    uv("venv", "--python", sys.executable, folder / "venv")
    uv("pip", "install", "--python", folder / "venv", requirement)

    def run(program, *words):
        command = [folder / "venv/bin" / program, *words]
        return subprocess.run(command, cwd=folder, env=CLEAN, capture_output=True, text=True)

    return run


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, ROOT)  # by way of the source distribution
    return next(folder.glob("*.whl")).as_uri()


@pytest.fixture(scope="module")
def base(tmp_path_factory, wheel):
    return installed(tmp_path_factory.mktemp("base"), f"thinkmeter @ {wheel}")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs(tmp_path, wheel, source):
    run = installed(tmp_path, f"thinkmeter[demo] @ {wheel if source == 'wheel' else f'git+{ROOT.as_uri()}'}")
    result = run("thinkmeter", "demo", "--json")
    assert (result.returncode, result.stderr) == (0, "")
    figures = json.loads(result.stdout)
    assert figures["total"]["cost_usd"] > 0
    assert "<svg" in (tmp_path / figures["page"]).read_text(encoding="utf-8")


def test_the_base_install_has_no_sdk_and_works(base):
    assert "No module named 'openai'" in base("python", "-c", "import openai").stderr
    result = base("python", "-c", "import thinkmeter; thinkmeter.instrument(); thinkmeter.flush()")
    assert (result.returncode, result.stderr) == (0, "")
    assert "per million tokens" in base("thinkmeter", "prices", "gpt-5").stdout


def test_run_needs_only_the_base_install(base):
    python = base("python", "-c", "import sys; print(sys.executable, end='')").stdout
    result = base("thinkmeter", "run", "--", python, "-c", "import thinkmeter; raise SystemExit(3)")
    assert result.returncode == 3
    assert "finished no request" in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("command", "extra"),
    [("demo", "demo"), ("report", "report"), ("compare", "report"), ("export", "export"), ("sweep", "sweep")],
)
def test_a_missing_extra_says_what_to_install(base, command, extra):
    result = base("thinkmeter", command, *(["out"] if command == "export" else []))
    assert result.returncode == 2
    assert result.stderr.endswith(f"pip install 'thinkmeter[{extra}]'\n")
    assert result.stderr.count("\n") == 1
