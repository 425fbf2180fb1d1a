import asyncio
import json

import pytest

import thinkmeter
from tests.sdks import CLIENTS, GPT, PATHS


@pytest.fixture
def ask(network):
    network.serves(PATHS["chat"])
    client = thinkmeter.wrap(CLIENTS["openai"](), tags={"team": "support", "tenant": "none"})
    return lambda **more: client.with_options().chat.completions.create(**GPT, **more)


@pytest.fixture
def outcomes(tmp_path):
    thinkmeter.configure(log=tmp_path / "calls.jsonl")
    lines = lambda: map(json.loads, (tmp_path / "calls.jsonl").read_text().splitlines())  # noqa: E731
    return lambda: [(line["task_id"], line["accepted"]) for line in lines() if line["type"] == "outcome"]


def test_a_call_has_its_task_step_and_tags(ask, calls):
    thinkmeter.configure(tags={"service": "desk", "team": "all"})
    with thinkmeter.task("triage", tenant="acme", user="u1", priority=2) as task:
        with thinkmeter.step("plan"):
            ask()
        ask()
    ask()
    assert [(c.task, c.task_id, c.step) for c in calls] == [
        ("triage", task.id, "plan"),
        ("triage", task.id, None),
        (None, None, None),
    ]
    assert calls[0].tags == {"service": "desk", "team": "support", "tenant": "acme", "user": "u1", "priority": "2"}
    assert calls[2].tags["tenant"] == "none"


def test_a_stream_belongs_to_where_it_was_sent(ask, network):
    network.serves(PATHS["chat-stream"])
    with thinkmeter.capture() as sent_here, thinkmeter.task("first"):
        stream = ask(stream=True)
    with thinkmeter.capture() as read_here, thinkmeter.task("second"):
        list(stream)
    assert ([call.task for call in sent_here], read_here) == (["first"], [])


def test_one_task_can_be_entered_by_many_at_once(ask, calls):
    async def part():
        with task:
            await asyncio.sleep(0)
            ask()
        ask()

    async def both():
        await asyncio.gather(part(), part())

    task = thinkmeter.task("job")
    asyncio.run(both())
    assert [call.task_id for call in calls] == [task.id, None] * 2


def test_captures_nest(ask):
    with thinkmeter.capture() as outer:
        ask()
        with thinkmeter.task("triage"), thinkmeter.capture() as inner:
            ask()
    assert (len(outer), inner) == (2, outer[1:])


def test_each_run_of_a_decorated_function_is_a_task_of_its_own(ask, calls):
    @thinkmeter.task("plain")
    def plain():
        ask()

    @thinkmeter.task("async")
    @thinkmeter.step("only")
    async def coroutine():
        await asyncio.sleep(0)
        ask()

    plain()
    plain()
    asyncio.run(coroutine())
    assert [(call.task, call.step) for call in calls] == [("plain", None), ("plain", None), ("async", "only")]
    assert len({call.task_id for call in calls}) == 3


def test_a_decorated_generator_is_in_its_task_and_its_consumer_is_not(ask, calls, outcomes):
    @thinkmeter.task("sync")
    def generator():
        yield ask()
        yield ask()

    @thinkmeter.task("async")
    async def async_generator():
        yield ask()
        yield ask()

    async def consume():
        async for _ in async_generator():
            ask()

    for _ in generator():
        ask()
    asyncio.run(consume())
    assert [call.task for call in calls] == ["sync", None] * 2 + ["async", None] * 2
    left_early = generator()
    next(left_early)
    left_early.close()
    assert outcomes() == []


def test_a_task_that_raises_is_rejected_unless_it_was_given_an_outcome(outcomes):
    for task_id, judge in [
        (1, None),
        (2, lambda task: task.outcome(True)),
        (3, lambda task: thinkmeter.outcome(3, True)),
    ]:
        with pytest.raises(KeyError), thinkmeter.task("triage", id=task_id) as task:
            if judge:
                judge(task)
            raise KeyError
    with thinkmeter.task("triage"):
        pass
    assert outcomes() == [("1", False), ("2", True), ("3", True)]


def test_a_later_outcome_replaces_the_first_in_the_metrics(registry):
    with thinkmeter.task("triage") as task:
        task.outcome(accepted=True, score=1)
    thinkmeter.outcome(task.id, accepted=False)
    accepted = {"task": "triage", "verdict": "accepted"}
    assert registry.get_sample_value("thinkmeter_outcomes_total", accepted | {"verdict": "rejected"}) == 1
    assert registry.get_sample_value("thinkmeter_replaced_outcomes_total", accepted) == 1


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="True or False"):
        thinkmeter.outcome("1", accepted="no")
    with pytest.raises(TypeError, match="needs a name"):
        thinkmeter.task(print)
