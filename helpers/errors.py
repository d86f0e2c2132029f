"""The package's exceptions. Each message says what failed, with which value, and what to do next."""


class HelpersError(Exception):
    """The base of every error that this package raises on purpose."""


class InvalidInputError(HelpersError, ValueError):
    """An argument or a setting cannot be used."""


class NotFoundError(HelpersError, LookupError):
    """This user has no record with that id."""


class StorageError(HelpersError):
    """The database could not be reached, read or written."""


class FormatError(StorageError):
    """The database was written in another format, or with another embedding model."""


class ModelError(HelpersError):
    """A model is missing, unreachable, or sent a reply that cannot be used."""


class ModelTimeoutError(ModelError, TimeoutError):
    """A model did not reply in time."""


class NoModelError(ModelError):
    """No server is set, and the local model is not installed. `next_step` is the part of the message with advice."""

    def __init__(self, message: str, next_step: str = "") -> None:
        super().__init__(message)
        self.next_step = next_step or message


class ContextOverflowError(ModelError):
    """A request cannot be made to fit the model's context window."""


class ToolError(HelpersError):
    """A tool could not do its job. The message goes back to the model."""


class ForgottenError(NotFoundError):
    """A write was refused, because what it was made from has been forgotten or edited meanwhile."""


class OutOfTimeError(TimeoutError):
    """The turn's time ran out. A tool's own `TimeoutError` is an ordinary failure, and not this."""
