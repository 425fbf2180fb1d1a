"""What one answer's thinking cost. Needs OPENAI_API_KEY."""

from openai import OpenAI

import thinkmeter

client = thinkmeter.wrap(OpenAI())

with thinkmeter.capture() as calls:
    response = client.responses.create(model="gpt-5.4", input="Is 1001 prime?", reasoning={"effort": "high"})

[call] = calls
print(response.output_text)
print(f"{call.reasoning_tokens} thinking tokens and {call.visible_tokens} visible")
print(f"Thinking cost {call.reasoning_cost_usd} of {call.cost_usd} USD")
