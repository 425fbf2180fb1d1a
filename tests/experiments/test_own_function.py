import asyncio
from functools import partial

import pytest

import thinkmeter
from tests.experiments.conftest import HIGH, LOW, reply
from thinkmeter.demo.vendor import Vendor
from thinkmeter.errors import InputError
from thinkmeter.experiments import sweep

CASES = [{"prompt": f"q{n}", "expected": n} for n in range(4)]


@pytest.fixture
def ask():
    thinkmeter.configure(prices={"models": {"m": {"input": 2.0, "output": 10.0}}})
    client = thinkmeter.wrap(Vendor(reply).openai())

    def ask(case, effort, model="m"):
        completion = client.chat.completions.create(model=model, reasoning_effort=effort, messages=case.messages)
        return completion.choices[0].message.content

    return ask


@pytest.fixture
def run(tmp_path):
    return partial(sweep, CASES, out=tmp_path, repeats=1, progress=False)


def test_each_case_is_charged_with_all_its_calls(ask, run):
    def agent(case, setting):
        ask(case, "low")
        return int(ask(case, setting["effort"]))

    report = run(agent, {"quick": {"effort": "low"}, "slow": {"effort": "high"}})
    figures = [(f.setting, f.accuracy, f.reasoning_tokens, f.cost_per_1000_usd) for f in report.blend.settings]
    assert figures == [
        ("quick", 1, 200, pytest.approx(2000 * LOW)),
        ("slow", 1, 1100, pytest.approx(1000 * (LOW + HIGH))),
    ]
    assert report.blend.recommendation.params == {"effort": "low"}


def test_an_async_agent_with_parallel_calls(ask, run):
    client = thinkmeter.wrap(Vendor(reply).async_openai())

    async def agent(case, effort):
        create = partial(client.chat.completions.create, model="m", reasoning_effort=effort, messages=case.messages)
        first, _, _ = await asyncio.gather(create(), create(), create())
        return first.choices[0].message.content

    (figures,) = run(agent, ["low"]).blend.settings
    assert (figures.accuracy, figures.reasoning_tokens) == (1, 300)


def test_an_edit_a_changed_prompt_or_a_new_version_is_not_answered_from_old_results(ask, run):
    prompt = "one"

    def agent(case, effort):
        return prompt and ask(case, effort)

    def edited(case, effort):
        return ask(case, effort).strip()

    def paid(function, **options):
        return run(function, ["low"], **options).account.new_calls

    assert [paid(agent), paid(agent), paid(edited), paid(agent, version="2")] == [4, 0, 4, 4]
    prompt = "two"
    assert [paid(agent), paid(partial(ask, model="m")), paid(partial(ask, model="m2"))] == [4, 4, 4]


def test_an_agent_that_spends_and_then_raises_is_wrong_and_charged(ask, run):
    def agent(case, effort):
        return str(int(ask(case, effort)) ** 2 // int(case.expected))

    (figures,) = run(agent, ["low"]).blend.settings
    assert (figures.accuracy, figures.cost_per_1000_usd) == (0.75, pytest.approx(1000 * LOW))
    assert run(agent, ["low"]).account.new_calls == 0


def test_a_function_that_never_works_is_an_error_with_its_cause(run):
    with pytest.raises(InputError, match="AttributeError"):
        run(lambda case, effort: case.question, ["low"])


def test_a_cost_limit_stops_at_the_first_unpriced_call(ask, run, calls):
    with pytest.raises(InputError, match="no price"):
        run(partial(ask, model="unknown"), ["low", "high"], max_cost=1)
    assert len(calls) == 1


def test_a_function_whose_client_is_not_wrapped_is_not_taken_to_be_free(run):
    def unwrapped(case, effort):
        return case.expected

    assert run(unwrapped, ["low"]).blend.settings[0].cost_per_1000_usd is None
    with pytest.raises(InputError, match="no wrapped client"):
        run(unwrapped, ["low", "high"], max_cost=1)
