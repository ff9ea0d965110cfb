"""The one exception tree. Every message is written for the user and needs no traceback."""

from os import PathLike


class PassgateError(Exception):
    """Anything that passgate can explain."""


class UsageError(PassgateError):
    """What was asked for cannot be done as asked."""


class InputError(UsageError):
    """A mistake in one of the user's files."""

    def __init__(self, path: str | PathLike[str], cause: str, line: int | None = None) -> None:
        super().__init__(f"{path}:{line}: {cause}" if line else f"{path}: {cause}")
        self.path = path
        self.cause = cause
        self.line = line


class HoldoutError(InputError):
    """A mistake in a task that may be held out, so only its place is fit for others to read."""


class MissingKeyError(UsageError):
    """A live run was asked for, and the variable that should hold the key is empty."""

    def __init__(self, variable: str, needed: str = "an API key") -> None:
        super().__init__(f"a live run needs {needed}, and {variable} is not set")


class SharedNameError(UsageError):
    """Two jobs measure different things under one suite's name."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"another job has given {what} under the same name; give each job a `name` of its own, "
            "the same in the gate's workflow and in the baseline's"
        )


class OutageError(PassgateError):
    """Something that passgate depends on failed, so the question stays unanswered."""


class GitError(OutageError):
    """A git command failed."""


class StoreError(OutageError):
    """The baseline store is unreachable or corrupt."""


class CheckoutError(OutageError):
    """A job's checkout does not hold the commit that it is to judge."""


class GitHubError(OutageError):
    """GitHub refused a request or could not be reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ProviderError(OutageError):
    """The model's provider failed, after retries. `fatal` means that no later call can succeed."""

    def __init__(self, message: str, *, fatal: bool = False) -> None:
        super().__init__(message)
        self.fatal = fatal


class RunnerError(OutageError):
    """A workspace, a `prepare` step or a process could not be set up, or a file not written."""


class CleanupError(RunnerError):
    """A task's `cleanup` failed, so no further trial can be trusted."""


class GraderError(OutageError):
    """A check could not say whether it holds."""


class AgentFailure(PassgateError):
    """The agent's own fault, such as a crash or an overflowing context: the trial fails."""
