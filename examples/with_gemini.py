"""A task with an outcome, in a call log for `thinkmeter report calls.jsonl`. Needs GEMINI_API_KEY."""

from google import genai

import thinkmeter

client = thinkmeter.wrap(genai.Client())
thinkmeter.configure(log="calls.jsonl")

with thinkmeter.capture() as calls, thinkmeter.task("primes", team="maths") as task:
    response = client.models.generate_content(model="gemini-3.5-flash", contents="Is 1001 prime? Start with yes or no.")
    task.outcome(accepted=(response.text or "").lower().startswith("no"))

print(response.text)
print(f"{calls[0].reasoning_tokens} thinking tokens, for {calls[0].cost_usd} USD in all")
