"""How an exception is put to the user."""

import logging

from cytoteach.errors import CytoteachError


def explained(error: Exception) -> str:
    """A refusal's own words. Anything else is a fault, whose traceback goes to the terminal."""
    if isinstance(error, CytoteachError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs, and try again."
    logging.getLogger("cytoteach").error("A fault in cytoteach:", exc_info=error)
    return (
        f"cytoteach met a fault ({type(error).__name__}); the terminal has the details. The lesson is safe."
    )
