"""The exceptions and the warning of the package. Their messages name options as the command line does."""


class Error(Exception):
    """The base class of the errors that end a job."""


class UsageError(Error, ValueError):
    """An argument or a setting is invalid."""


class UnreadableFileError(Error):
    """An input file cannot be read. A job on many files skips it instead."""


class OutOfMemoryError(Error, MemoryError):
    """The host or the GPU is out of memory."""


class SkippedFilesWarning(UserWarning):
    """A job completed without some of its input files. `messages` names each, and the reason."""

    def __init__(self, messages: list[str]) -> None:
        super().__init__(messages)
        self.messages = messages

    def __str__(self) -> str:
        first, *others = self.messages
        return f"skipped {first}" + (f", and {len(others)} more" if others else "")
