"""How both views name a group."""

MAX_NAME_LENGTH = 60


def shown(value: object) -> str:
    """A key's value, such as a task's name."""
    text = "(none)" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return text if len(text) <= MAX_NAME_LENGTH else text[: MAX_NAME_LENGTH - 3] + "..."
