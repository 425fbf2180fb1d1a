"""A tally of what the model wrote: how much thinking, how much answer, which tool calls."""

import re

import msgspec

from thinkmeter.wire.tokens import weigh

OPEN, CLOSE = "<think>", "</think>"
MAX_ARGUMENT_BYTES = 1 << 20  # longer tool arguments are counted, but not checked
MAX_OPEN_TOOL_CALLS = 128

_NO_TEMPLATE = re.compile(r"claude|gemini|gpt-\d|(^|/)o\d")  # these never begin inside a tag
_check_object = msgspec.json.Decoder(msgspec.defstruct("AnyObject", [])).decode


class Output(msgspec.Struct, eq=False, gc=False):
    """Text is held only until `weigh`, which keeps memory from growing with the stream."""

    model: str | None = None
    news: bool = False  # the output or the answer has just begun; whoever holds the clock notes the time and clears it
    started: bool = False
    answered: bool = False
    thought: bool = False  # there was thinking, readable or not
    showed_thinking: bool = False
    thinking_weight: int = 0
    visible_weight: int = 0
    tool_calls: int = 0
    server_tool_calls: int = 0
    malformed_tool_calls: int = 0

    _inside_tags: bool = False
    _tags_done: bool = False
    _undecided: str = ""  # the end of the text so far, where it may be the start of a tag
    _thinking: list[str] = []
    _visible: list[str] = []
    _arguments: dict[object, bytearray] = {}

    def begin(self) -> None:
        if not self.started:
            self.started = self.news = True

    def answer(self) -> None:
        """Something that the caller can use has arrived: text, a tool call or media."""
        if not self.answered:
            self.started = self.answered = self.news = True

    def think(self, text: str) -> None:
        if not self.showed_thinking:
            self.thought = self.showed_thinking = True
            self.begin()
        self._thinking.append(text)

    def think_unseen(self) -> None:
        """Thinking that is redacted or encrypted, or of which only a summary follows."""
        self.thought = True
        self.begin()

    def say(self, text: str) -> None:
        """Text of the answer, which may hold thinking in `<think>` tags."""
        if "<" in text or self._undecided or self._inside_tags:
            self._sort_by_tags(self._undecided + text)
        elif self.answered:
            self._visible.append(text)
        else:
            self.begin()
            self._take(text)

    def call_tool(self, name: str | None, arguments: object = None) -> None:
        """A call for the caller to run, with any arguments that came already parsed."""
        self.tool_calls += 1
        self.use_tool(name, arguments)

    def use_tool(self, name: str | None, arguments: object = None) -> None:
        """Text that goes to a tool, whoever runs it."""
        self.answer()
        if name:
            self._visible.append(name)
        if arguments:
            self._visible.append(arguments if isinstance(arguments, str) else repr(arguments))

    def add_arguments(self, call: object, piece: str) -> None:
        """More of the JSON text of the arguments of the call with that key."""
        if (held := self._arguments.get(call)) is None:
            if len(self._arguments) >= MAX_OPEN_TOOL_CALLS:
                self.end_arguments(next(iter(self._arguments)))
            held = self._arguments[call] = bytearray()
        if len(held) <= MAX_ARGUMENT_BYTES:
            held += piece.encode(errors="replace")
        self._visible.append(piece)

    def end_arguments(self, call: object) -> None:
        held = self._arguments.pop(call, b"")
        if len(held) <= MAX_ARGUMENT_BYTES:
            self.check_json(held)

    def check_json(self, arguments: bytes | bytearray | str) -> None:
        """A call is malformed unless its arguments are a JSON object, or blank."""
        try:
            if arguments.strip():
                _check_object(arguments)
        except (ValueError, RecursionError):
            self.malformed_tool_calls += 1

    def weigh(self) -> None:
        self.thinking_weight += weigh("".join(self._thinking))
        self.visible_weight += weigh("".join(self._visible))
        self._thinking.clear()
        self._visible.clear()

    def close(self, complete: bool) -> None:
        if self._undecided:
            self._take(self._undecided)
        while complete and self._arguments:
            self.end_arguments(next(iter(self._arguments)))

    def _sort_by_tags(self, text: str) -> None:
        self.begin()
        self._undecided = ""
        if not self._tags_done:
            text = self._consume_tags(text)
        self._take(text)

    def _consume_tags(self, text: str) -> str:
        """Act on the tags in the text, and return what follows them."""
        if not self._inside_tags and OPEN in text.partition(CLOSE)[0]:
            before, _, after = text.partition(OPEN)
            if self.answered or before.strip():  # an answer that speaks of the tag
                self._tags_done = True
                return text
            self._inside_tags, text = True, after
        if CLOSE in text and (self._inside_tags or not (self.thought or _NO_TEMPLATE.search(self.model or ""))):
            thinking, _, text = text.partition(CLOSE)
            if self._inside_tags:
                self._take(thinking)
            elif self.answered or thinking.strip():  # the chat template opened the tag: all of it was thinking
                self._visible.append(thinking)
                self.weigh()
                self.thinking_weight, self.visible_weight = self.visible_weight, 0
                self.thought, self.answered, self.news = True, False, True
            self._inside_tags, self._tags_done = False, True
        elif (at := text.rfind("<")) >= 0 and (CLOSE.startswith(text[at:]) or OPEN.startswith(text[at:])):
            text, self._undecided = text[:at], text[at:]
        return text

    def _take(self, text: str) -> None:
        blank = not text or text.isspace()
        if not self._inside_tags:
            self._visible.append(text)
            if not blank:
                self.answer()
        elif self.thought or not blank:  # a model told not to think still writes empty tags
            self.think(text)
