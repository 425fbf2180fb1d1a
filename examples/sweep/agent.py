"""Sweep a whole agent: each case is charged with both of its calls.

    python examples/sweep/agent.py results/agent

It runs on a simulated model, so its answers and prices are made up. For a real one, wrap `openai.OpenAI()` instead.
"""

import sys
from pathlib import Path

import thinkmeter
from thinkmeter.demo import simulated_model
from thinkmeter.experiments import cases, sweep

CASES = Path(__file__).with_name("cases.jsonl")

thinkmeter.configure(prices=simulated_model.PRICES)
client = simulated_model.endpoint(cases.load(CASES)).client


def ask(model, effort, messages):
    reply = client.chat.completions.create(model=model, reasoning_effort=effort, messages=messages)
    return reply.choices[0].message.content


def agent(case, effort):
    """Draft with the small model, and have the large one check the draft."""
    draft = ask("simulated-small", "low", case.messages)
    hint = {"role": "system", "content": f"A colleague answered: {draft}. Check it, and give your own answer."}
    return ask("simulated-large", effort, [hint, *case.messages])


out = sys.argv[1] if sys.argv[1:] else "results/agent"
report = sweep(CASES, agent, ["low", "medium", "high"], out=out, max_cost=20)
for band in report.bands:
    print(f"{band.name}: {band.recommendation.setting} (simulated)")
