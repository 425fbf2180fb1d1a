"""What a request asked for. Its messages are never read here."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw, Struct

Params = Mapping[str, Any]

CONTENT = ("input", "system_instruction", "tools")

_NOTHING: Params = {}
_fields_of = msgspec.json.Decoder(dict[str, Raw]).decode


class Request(Struct, gc=False):
    model: str | None = None
    stream: bool = False
    effort: str | None = None
    thinking_budget: int | None = None
    max_tokens: int | None = None
    service_tier: str | None = None
    choices: int = 1
    background: bool = False
    stored: bool = False  # it continues from input that the vendor holds


# Parameters are the caller's own objects, and SDKs mark unset ones with sentinels: any other type is "absent".


def text(value: object) -> str | None:
    return value[:256] if isinstance(value, str) else None  # an enum member gives its value


def number(value: object) -> int | None:
    return value if type(value) is int and abs(value) < 2**63 else None


def section(value: object) -> Params:
    return value if isinstance(value, dict) else _NOTHING


def params_in(body: bytes) -> Params:
    """The parameters of a request that is already JSON, less its content."""
    fields = _fields_of(body) if body else {}
    return {name: msgspec.json.decode(value) for name, value in fields.items() if name not in CONTENT}


def model_in_path(path: str) -> str:
    """The model in a Google URL, which ends in `models/NAME:method`."""
    return path.rpartition(":")[0].rpartition("/")[2][:256]
