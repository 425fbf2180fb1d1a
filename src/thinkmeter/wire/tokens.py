"""How many tokens a text is, with no tokenizer.

Each byte of UTF-8 has a weight by its kind, in hundredths of a token. Weights add up, so where a stream is cut
changes nothing.
"""

import re
import string
import zlib
from contextlib import suppress

import msgspec

PER_TOKEN = 100


def _byte_weight(byte: int) -> int:
    if byte >= 0xF0:  # leads an emoji
        return 200
    if byte >= 0xE0:  # leads a Chinese, Japanese or Korean character, or a symbol
        return 85
    if byte >= 0xC0:  # leads an accented, Greek, Cyrillic or Arabic letter
        return 30
    if byte >= 0x80:
        return 0
    kinds = {string.ascii_lowercase: 15, string.ascii_uppercase: 35, string.digits: 70, " ": 35}
    return next((weight for kind, weight in kinds.items() if chr(byte) in kind), 60)


_WEIGHTS = bytes(map(_byte_weight, range(256)))
_RUN = 65_520 // max(_WEIGHTS)
_BASE64 = re.compile(rb"[A-Za-z0-9+/_=-]{256}")


def weigh(text: str) -> int:
    return _weigh_bytes(text.encode(errors="replace")) if text else 0


def _weigh_bytes(text: bytes) -> int:
    """The low half of Adler-32 is the sum of the bytes, if that fits in it, and much quicker than `sum`."""
    weights = text.translate(_WEIGHTS)
    return sum(zlib.adler32(weights[at : at + _RUN], 0) & 0xFFFF for at in range(0, len(weights), _RUN))


def is_mostly_encoded(body: bytes) -> bool:
    """Whether base64 makes up much of a request, judged from three places in it."""
    places = (len(body) * quarter // 4 for quarter in (1, 2, 3))
    return any(_BASE64.match(body, at) for at in places)


def tokens_in_request(body: bytes) -> int:
    """The text in a JSON request. Its syntax stands in for the chat template; encoded media is left out."""
    with suppress(ValueError, RecursionError):  # SDKs differ in their spaces, and in what they escape
        body = msgspec.json.encode(msgspec.json.decode(body))
    strings = body.split(b'"')
    text = b"".join(s for s in strings if len(s) < 256 or not _BASE64.match(s, len(s) - 256)).replace(b"\\", b"")
    return _weigh_bytes(text) // PER_TOKEN
