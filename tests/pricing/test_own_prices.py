import tomllib
from datetime import UTC, datetime

import pytest

import thinkmeter
from tests import bodies
from thinkmeter import InputError, Rates, Usage
from thinkmeter.pricing import Prices

NOW = datetime(2026, 12, 1, tzinfo=UTC)


def rates(toml, model, provider="openai", at=NOW, request_model=None, **usage):
    return Prices(tomllib.loads(toml)).rates(provider, Usage(model, **usage), at, request_model)


def test_a_rate_that_is_left_out_keeps_its_bundled_ratio():
    found = rates('[models."claude-sonnet-4-6"]\ninput = 1\noutput = 4', "claude-sonnet-4-6", "anthropic")
    assert (found.output, found.cached, found.cache_write, found.cache_write_1h) == pytest.approx((4, 0.1, 1.25, 2))
    assert found.web_search == 10


def test_or_equals_the_input_rate_for_a_model_that_is_not_bundled():
    usage = Usage("mine", input_tokens=1_000_000, cached_tokens=500_000, cache_write_tokens=100_000)
    assert rates("[models.mine]\ninput = 2\noutput = 10", "mine", "ollama").cost(usage).total == pytest.approx(2)


def test_tiers_that_are_left_out_keep_their_bundled_ratio_too():
    toml = '[models."gpt-5"]\ninput = 1\noutput = 8\n[models."gemini-3.1-pro-preview"]\ninput = 1\noutput = 8'
    batch, long = (
        rates(toml, "gpt-5", batch=True),
        rates(toml, "gemini-3.1-pro-preview", "gcp.gemini", input_tokens=200_001),
    )
    assert (batch.input, batch.output, batch.cached) == pytest.approx((0.5, 4, 0.05))
    assert (long.input, long.output) == pytest.approx((2, 12))


def test_the_most_specific_entry_wins():
    toml = """
        models."*" = { input = 1 }
        models."gpt-5*" = { input = 2 }
        models."GPT-5" = [
            { input = 3 },
            { input = 4, from = 2026-07-01 },
            { input = 5, from = 2027-07-01 },
            { input = 6, provider = "azure.ai.openai" },
            { input = 7, service_tier = "batch" },
        ]
    """
    assert [rates(toml, name).input for name in ("other", "gpt-5-mini", "gpt-5", "gpt-5-2025-08-07")] == [1, 2, 4, 4]
    assert rates(toml, "gpt-5", at=datetime(2026, 6, 30, tzinfo=UTC)).input == 3
    assert rates(toml, "gpt-5", "azure.ai.openai").input == 6
    assert rates(toml, "gpt-5", batch=True).input == 7


def test_rates_above_a_size_reprice_the_whole_request():
    toml = "[models.mine]\ninput = 2\noutput = 10\ncached = 0.2\nabove.50000 = { input = 4, output = 15 }"
    short, long = (rates(toml, "mine", input_tokens=size) for size in (50_000, 50_001))
    assert (short.input, long.input, long.output, long.cached) == (2, 4, 15, 0.4)


def test_an_alias_is_priced_as_its_model_even_behind_a_local_gateway():
    toml = '[aliases]\nfast = "gpt-5"'
    assert rates(toml, "fast", "localhost").input == 1.25
    assert rates('aliases.fast = "grok-4"', "fast", "localhost") == rates("", "grok-4", "x_ai")
    assert rates(toml + '\n[models."gpt-5"]\ninput = 1', "x", "localhost", request_model="fast").input == 1


def test_an_entry_for_the_model_asked_for_does_not_price_another_that_was_served():
    toml = 'models."gpt-5" = { input = 1 }\nmodels.prod-chat = { input = 2 }'
    assert rates(toml, "gpt-5-nano", request_model="gpt-5") == rates("", "gpt-5-nano")
    assert rates(toml, "gpt-5-nano", "azure.ai.openai", request_model="prod-chat").input == 2


def test_a_provider_can_have_a_discount_or_anothers_prices():
    toml = '[providers.openai]\ndiscount = 0.2\n[providers.proxy]\nsame_as = "anthropic"'
    assert (rates(toml, "gpt-5").input, rates(toml, "gpt-5").output) == (1, 8)
    assert rates(toml, "claude-sonnet-4-6", "proxy").input == 3


@pytest.mark.parametrize("name", ["gcp.gemini", "Gemini", "google"])
def test_a_provider_goes_by_its_everyday_names_too(name):
    listed = rates("", "gemini-2.5-flash", "gcp.gemini").input
    assert rates(f'providers."{name}".discount = 0.5', "gemini-2.5-flash", "gcp.gemini").input == listed / 2
    assert rates(f'models."*" = {{ input = 7, provider = "{name}" }}', "gemini-2.5-flash", "gcp.gemini").input == 7


def test_the_order_of_trust(measure):
    body = bodies.chat().whole
    body["usage"]["cost"] = 0.29
    call = measure("chat", body)
    assert (call.cost_usd, call.cost_source, call.reasoning_cost_usd) == (0.29, "vendor", pytest.approx(0.15))
    thinkmeter.configure(prices={"models": {"gpt-5": {"input": 0, "output": 1}}})
    call = measure("chat", body)
    assert (call.cost_usd, call.cost_source) == (pytest.approx(50e-6), "table")


def test_any_object_with_the_protocol_is_a_price_table(measure):
    class OnlyLocal:
        def rates(self, provider, usage, at):
            return Rates(input=1, output=2) if provider == "ollama" else None

    thinkmeter.configure(prices=OnlyLocal())
    assert measure("ollama-chat").cost_usd == pytest.approx(200e-6)
    assert measure("chat").cost_usd == pytest.approx(580e-6)


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("[models.mine]\ninput = 1\nouptut = 2", ['"mine"', '"ouptut"', 'did you mean "output"']),
        ("[models.mine]\ninput = 1\noutput = -2", ['"mine"', "output", "-2"]),
        ("[models.mine]\ninput = nan", ['"mine"', "input"]),
        ("[models.mine]\ninput = '$2'", ['"mine"', "input", "$2"]),
        ("[models.mine]\noutput = 2", ['"mine"', '"input" is missing']),
        ("[models.mine]\ninput = 1\nfrom = '01/02/2026'", ['"mine"', "from", "2026-07-01"]),
        ("[models.mine]\ninput = 1\nabove.200k = { input = 2 }", ['"mine"', "200k"]),
        ("[models.gpt-4.1]\ninput = 1", ["needs its quotes"]),
        ("[model.mine]\ninput = 1", ['did you mean "models"']),
        ("[providers.openai]\ndiscount = 15", ['"openai"', "0.15"]),
        ("", ["empty"]),
        ('[providers."llm.internal:4000"]\ndiscount = 0.1', ["no scheme, port or path"]),
        ("[providers.opnai]\ndiscount = 0.1", ['did you mean "openai"']),
        ("[providers.proxy]\nsame_as = 'acme'", ['unknown provider "acme"']),
        ("[models.mine]\ninput = 1,5", ["line 2"]),
    ],
)
def test_a_bad_file_is_named_with_its_model_and_key_and_the_earlier_prices_stay(toml, words, tmp_path, measure):
    thinkmeter.configure(prices={"models": {"*": {"input": 1}}})
    before = measure("chat").cost_usd
    (tmp_path / "prices.toml").write_text(toml)
    with pytest.raises(InputError) as error:
        thinkmeter.configure(prices=tmp_path / "prices.toml")
    assert all(word in str(error.value) for word in ["prices.toml", *words]), error.value
    assert measure("chat").cost_usd == before


def test_a_file_as_notepad_saves_it_named_by_the_environment(tmp_path, monkeypatch):
    (tmp_path / "prices.toml").write_bytes(b'\xef\xbb\xbf[Models."Mine"]\r\nInput = 2\r\n')
    monkeypatch.setenv("THINKMETER_PRICES", str(tmp_path / "prices.toml"))
    assert thinkmeter.settings.current().prices.rates("ollama", Usage("mine"), NOW).input == 2


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"none\.toml: No such file"):
        thinkmeter.configure(prices=tmp_path / "none.toml")
