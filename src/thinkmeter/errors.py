"""The one error that is the user's to fix."""


class InputError(ValueError):
    """A mistake in a file or an argument. Its message is one line that names the cause."""
