"""Shows what a language model's thinking costs."""

from thinkmeter.call import Call, Cost, Outcome, Usage
from thinkmeter.clients import instrument, uninstrument, unwrap, wrap
from thinkmeter.context import Task, capture, outcome, step, task
from thinkmeter.errors import InputError
from thinkmeter.meter import flush
from thinkmeter.pricing import PriceTable, Rates
from thinkmeter.settings import configure, serve

__all__ = [
    "Call",
    "Cost",
    "InputError",
    "Outcome",
    "PriceTable",
    "Rates",
    "Task",
    "Usage",
    "capture",
    "configure",
    "flush",
    "instrument",
    "outcome",
    "serve",
    "step",
    "task",
    "uninstrument",
    "unwrap",
    "wrap",
]
