"""The one exception that cytoteach raises on purpose."""


class CytoteachError(Exception):
    """A refusal. The message names the file or argument, the cause and the way out."""
