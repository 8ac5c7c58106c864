"""The two exceptions that users are meant to see."""


class InputError(ValueError):
    """The data or a choice cannot be used. The message names the cause and the remedy."""


class Cancelled(Exception):
    """Raise this from a progress callback to stop the computation that called it."""
