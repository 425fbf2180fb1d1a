import runpy
from pathlib import Path

import pytest

import thinkmeter
from thinkmeter.demo.vendor import Reply, Vendor

EXAMPLES = Path(__file__).parents[2] / "examples"
ANSWER = "No: 1001 = 7 * 11 * 13."


@pytest.mark.parametrize(
    ("sdk", "shown"),
    [
        ("openai", "Thinking cost 0.9 of 0.91 USD"),
        ("anthropic", "900 thinking tokens (reported)"),
        ("gemini", "900 thinking tokens, for 0.91 USD"),
        ("ollama", "thinking tokens (estimated); the call ended as: ok"),
    ],
)
def test_example(sdk, shown, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    thinkmeter.configure(prices={"models": {"*": {"input": 0, "output": 1000}}})
    with Vendor(Reply(ANSWER, thinking="Try 7.", reasoning_tokens=900, visible_tokens=10)).listening() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        for name in ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST"):
            monkeypatch.setenv(name, url)
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
            monkeypatch.setenv(name, "none")
        runpy.run_path(str(EXAMPLES / f"with_{sdk}.py"))
    output = capsys.readouterr().out
    assert ANSWER in output
    assert shown in output
