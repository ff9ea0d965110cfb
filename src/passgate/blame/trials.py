"""The one place that says whose fault a trial's ending is. The rest only gathers facts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from passgate.blame.refusals import Cause, Refusal
from passgate.blame.texts import Text
from passgate.errors import CleanupError, GraderError, PassgateError, ProviderError, RunnerError
from passgate.host.patterns import finds
from passgate.host.process import Finished, tail
from passgate.records import ErrorKind, TrialError
from passgate.records.wording import WHERE_TO

NOT_MY_FAULT = 75
"""The exit code by which a program says so."""

UNAVAILABLE = (401, 403, 407, 408, 429, 502, 503, 504)
"""From a service that runs elsewhere, these say that the agent was not reached."""

NOTABLE_SHARE = 0.1
"""Of the agent's time limit."""

SHORTEST_CLIENT_TIMEOUT = 0.5


@dataclass(frozen=True)
class Ending:
    """What the agent's program itself showed."""

    response: str = ""
    trouble: str | None = None
    """How it gave out, if it did."""
    output: str = ""
    """Its error output."""
    crashed: bool = False
    timed_out: bool = False
    at_start: bool = False
    """It had not been given the prompt yet."""
    exit_code: int | None = None
    remote_status: int | None = None
    """The error with which a service answered that passgate did not start."""
    raised: PassgateError | None = None
    """By a part of passgate, or by a Python tool."""

    @classmethod
    def crash(cls, what: str, output: str) -> Self:
        return cls(trouble=with_output(what, output), output=output, crashed=True)

    @classmethod
    def timeout(cls, seconds: float) -> Self:
        return cls(trouble=f"the agent timed out after {seconds:g} s", timed_out=True)

    @classmethod
    def of(cls, who: str, finished: Finished, seconds: float) -> Self:
        """Of a process that did not end well. `seconds` was its time limit."""
        after = f" after {seconds:g} s" if finished.timed_out else ""
        what = f"{who} {finished.ending()}{after}"
        return cls(
            finished.stdout.strip(),
            what if finished.flooded else with_output(what, finished.stderr),
            finished.stderr,
            crashed=not (finished.timed_out or finished.flooded),
            timed_out=finished.timed_out,
            exit_code=finished.code,
        )

    @classmethod
    def by(cls, error: PassgateError) -> Self:
        return cls(trouble=str(error), raised=error)


class Abandoned(NamedTuple):
    """A request that the agent stopped waiting for."""

    is_needed: bool
    """A probe is not."""
    trouble: Refusal | None
    silence: float
    """Zero if the wait was an ordinary one, as of an agent that loops or whose guardrail trips."""


class Traffic(NamedTuple):
    """What became of the agent's requests."""

    time_limit: float
    called: bool = True
    refusal: Refusal | None = None
    """The one that the agent did not recover from."""
    abandoned: Sequence[Abandoned] = ()
    wasted: float = 0
    """The seconds that the provider's failed replies took."""
    failed_probe: str | None = None
    is_set_aside: bool = False
    """It could not go on from its recorded replies."""


class Facts(NamedTuple):
    ending: Ending
    traffic: Traffic | None = None
    """None for an agent that is not behind the gateway."""
    error_patterns: Sequence[str] = ()
    is_builtin: bool = False
    user_error: PassgateError | None = None
    """The simulated user's."""
    repeats_answer: bool = False
    """It has given this answer to the task before, after asking its model."""
    suite_change: str | None = None
    """Which of the suite's own files changed meanwhile, in words."""
    failed_server: str | None = None


class Blame(NamedTuple):
    """With neither an error nor a failure, the checks decide."""

    error: TrialError | None = None
    """The trial says nothing about the agent."""
    failure: str | None = None
    """The agent gave out by its own fault."""
    crashed: bool = False
    timed_out: bool = False
    """One trial cannot show who caused that, so the gate tests it either way."""
    uncalled: bool = False


def blame(facts: Facts) -> Blame:
    ending, traffic = facts.ending, facts.traffic
    refusal, is_uncalled = traffic and traffic.refusal, bool(traffic and not traffic.called)
    uncalled = is_uncalled and not ending.trouble
    if excuse := _of_others(facts) or _of_ours(facts):
        return excuse._replace(uncalled=uncalled)
    if refusal and refusal.cause is not Cause.STALE:
        return Blame(failure=str(refusal), crashed=ending.crashed)
    failure = ending.trouble and ending.trouble + " (it never called the gateway)" * is_uncalled
    return Blame(None, failure, ending.crashed, ending.timed_out, uncalled)


def kept_waiting(traffic: Traffic, ending: Ending) -> Blame | None:
    """How the provider is to blame, if it is, for whatever the agent did without its reply."""
    gave_out = ending.timed_out or ending.crashed
    abandoned = [each for each in traffic.abandoned if gave_out or each.is_needed]
    if trouble := next((each.trouble for each in abandoned if each.trouble), None):
        return _error(
            ErrorKind.PROVIDER, f"the agent stopped while waiting for the provider: {trouble}"
        )
    notable = traffic.time_limit * NOTABLE_SHARE if ending.timed_out else SHORTEST_CLIENT_TIMEOUT
    if ending.timed_out and traffic.wasted > notable:
        message = f"the provider's failed replies took {traffic.wasted:.1f} s of the agent's time"
        return _error(ErrorKind.PROVIDER, message)
    if (silence := max((each.silence for each in abandoned), default=0)) > notable:
        message = f"the provider had sent nothing for {silence:.1f} s"
        return _error(ErrorKind.PROVIDER, message)._replace(timed_out=True)
    return None


def check_error(error: Exception, message: str, *, calls_out: bool) -> TrialError:
    """A check that `calls_out` may have met an outage of whatever it calls."""
    if isinstance(error, ProviderError):
        return TrialError(kind=ErrorKind.PROVIDER, message=message, fatal=error.fatal)
    return TrialError(kind=ErrorKind.GRADER, message=message, repeats=not calls_out)


def is_outage(exception: str, message: str) -> bool:
    """For a trial that another tool ran. A message alone can quote anything, so the type counts."""
    module, _, name = exception.rpartition(".")
    if not module:
        return Text.CLIENT_ERROR.is_in(name)
    said = (Text.OUTAGE_MESSAGE, Text.SPENT_CODE, Text.SPENT, Text.BUDGET)
    is_said = Text.OUTAGE_ERROR.is_in(name) or any(each.is_in(message) for each in said)
    return Text.CLIENT_MODULE.is_in(exception) and is_said


def with_output(what: str, output: str) -> str:
    return f"{what}: {tail(output)}" if output.strip() else what


def _of_others(facts: Facts) -> Blame | None:
    if facts.suite_change:
        return _error(ErrorKind.RUNNER, facts.suite_change, fatal=True)
    if facts.failed_server:
        # A change can cause that as easily as the machine, so the gate tests it.
        return _error(ErrorKind.SERVER, facts.failed_server)
    if not (traffic := facts.traffic):
        return None
    if traffic.is_set_aside:
        return _error(ErrorKind.PROVIDER, "the trial could not go on from the recorded replies")
    if not (refusal := traffic.refusal):
        return kept_waiting(traffic, facts.ending)
    # The builtin agent's history is passgate's work, so the agent cannot be to blame for it.
    is_own_history = refusal.cause is Cause.HISTORY and not facts.is_builtin
    if is_own_history or refusal.cause in (Cause.STALE, Cause.AGENT):
        return None
    kind = ErrorKind.RUNNER if refusal.cause is Cause.UNSERVED else ErrorKind.PROVIDER
    return _error(kind, str(refusal), fatal=refusal.cause is Cause.FATAL)


def _of_ours(facts: Facts) -> Blame | None:
    ending, traffic, user = facts.ending, facts.traffic, facts.user_error
    if ending.raised:
        kind = ErrorKind.GRADER if isinstance(ending.raised, GraderError) else ErrorKind.RUNNER
        return _error(kind, str(ending.raised), fatal=isinstance(ending.raised, CleanupError))
    if ending.at_start and ending.timed_out:
        # A slow machine looks the same.
        message = f"{ending.trouble} (agent.start_timeout sets that limit)"
        return _error(ErrorKind.RUNNER, message)._replace(timed_out=True)
    try:
        if ending.trouble and _says_it_is_blameless(ending, facts.error_patterns):
            return _error(ErrorKind.RUNNER, ending.trouble)
    except RunnerError as slow_pattern:
        return _error(ErrorKind.RUNNER, str(slow_pattern))
    if traffic and not traffic.refusal and ending.crashed:
        if traffic.failed_probe:
            message = f"the gateway does not serve {traffic.failed_probe}, and {ending.trouble}"
            return _error(ErrorKind.RUNNER, message)
        if not traffic.called and Text.NO_KEY.is_in(ending.trouble or ""):
            message = f"{ending.trouble} (it never called the gateway; {WHERE_TO})"
            return _error(ErrorKind.RUNNER, message)
    if isinstance(user, ProviderError):
        return _error(ErrorKind.PROVIDER, f"the simulated user: {user}", fatal=user.fatal)
    if user:
        return _error(ErrorKind.USER, str(user))
    if traffic and facts.repeats_answer and not (traffic.called or ending.trouble):
        message = "the agent never called the gateway, and repeated the answer of an earlier trial"
        return _error(ErrorKind.RUNNER, f"{message}; turn its cache off")
    return None


def _says_it_is_blameless(ending: Ending, patterns: Sequence[str]) -> bool:
    return (
        ending.exit_code == NOT_MY_FAULT
        or ending.remote_status in UNAVAILABLE
        or (ending.at_start and Text.PORT_TAKEN.is_in(ending.output))
        or any(finds(each, ending.output) for each in patterns)
    )


def _error(kind: ErrorKind, message: str, *, fatal: bool = False) -> Blame:
    return Blame(TrialError(kind=kind, message=message, fatal=fatal))
