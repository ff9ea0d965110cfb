"""How numbers, times and origins are put into words."""

import re
from datetime import datetime
from decimal import Decimal

from passgate.records import Figures, Source, Tally
from passgate.records.wording import count
from passgate.reporting.document import Line, Quote, Strong

UNKNOWN = "unknown"
UNDEFINED = "n/a"

_NOT_LIVE = {Source.SYNTHETIC: "synthetic", Source.SCRIPTED: "scripted", Source.REPLAY: "replayed"}


def caveat(*sources: Source) -> str | None:
    """What must be said beside figures of these sources; nothing if they are live."""
    words = [word for source, word in _NOT_LIVE.items() if source in sources]
    if not words:
        return None
    origin = " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
    return f"These figures are {origin}, and no measure of the agent."


def title(text: str, suite: str, source: Source = Source.LIVE) -> Line:
    """Starts a headline. It names the suite and the source where those are not the usual ones."""
    origin = f" ({_NOT_LIVE[source]})" if source in _NOT_LIVE else ""
    if suite == "default":
        return [Strong(f"{text}{origin}."), " "]
    return [Strong(f"{text}{origin}"), " in suite ", Quote(suite), ". "]


def percent(rate: float | None) -> str:
    return UNDEFINED if rate is None else f"{rate:.1%}"


def signed(difference: float) -> str:
    """A difference of rates, in percentage points."""
    return f"{100 * difference:+z.1f}".replace("+0.0", "0.0")


def points(drop: float) -> str:
    return f"{100 * drop:.1f} points"


def pass_rate(figures: Figures) -> str:
    if figures.interval is None:
        return percent(figures.pass_rate)
    low, high = figures.interval
    return f"{percent(figures.pass_rate)} ({percent(low)} to {percent(high)})"


def coverage(trials: Figures | Tally) -> str:
    graded = trials.passed + trials.failed
    return f"{graded:,} of {graded + trials.errors + trials.missing:,} graded"


def passes_and_graded(tally: Tally) -> tuple[int, int]:
    """Of one task, retests included: they count for the task, though not for the suite."""
    passed = tally.passed + tally.retests_passed
    return passed, passed + tally.failed + tally.retests_failed


def score(tally: Tally) -> str:
    passed, graded = passes_and_graded(tally)
    ungraded = f" ({coverage(tally)})" if tally.errors or tally.missing else ""
    return (f"{passed:,}/{graded:,}" if graded else UNDEFINED) + ungraded


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if seconds < 1:
        return f"{1000 * seconds:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:,.1f} min"


def cost(amount: float | None) -> str:
    """To the cent, or to two figures."""
    if amount is None:
        return UNKNOWN
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${Decimal(f'{amount:.2g}'):f}"


def age(created: datetime, now: datetime) -> str:
    seconds = (now - created).total_seconds()
    for unit, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= length:
            return count(int(seconds // length), unit)
    return "under a minute"


def digest(text: str) -> Quote:
    """A commit or a fingerprint, shortened as git would."""
    return Quote(text[:7] if re.fullmatch(r"[0-9a-f]{40}", text) else text[:16])
