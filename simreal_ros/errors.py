"""The errors that users are meant to read, each with the exit status it causes."""


class SimrealError(Exception):
    """Something failed, and the message says what."""

    exit_status = 1


class InputError(SimrealError, ValueError):
    """A file, an argument, a message or the set-up is wrong."""

    exit_status = 2


class NotEnoughEvidence(SimrealError):
    """The input is well formed, but holds too little to answer."""

    exit_status = 3
