"""The one exception that means "your input is wrong", as opposed to a fault of ours."""


class InputError(ValueError):
    """Bad data or settings. The message is one line that names the cause."""
