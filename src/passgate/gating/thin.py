"""Which baselines are thin, and so are topped up by the gates that need more."""

from passgate.gating.aligned import Aligned
from passgate.records import RunHeader, Source
from passgate.suite.config import FULL_TRIALS, GatePolicy
from passgate.suite.suite import Project


def thin_size(baseline: Aligned, policy: GatePolicy, *, has_base: bool) -> int | None:
    """How many trials its thinnest task has, if the gate is to top those up.

    One whose size the config chose is taken as it is where nothing can be added to it.
    """
    header = baseline.run.header
    size = min((each.graded + each.errors for each in baseline.tallies.values()), default=0)
    can_grow = _is_thin(header) or (header.provable and has_base and policy.drift)
    return size if can_grow and size < max(FULL_TRIALS, policy.max_rounds) else None


def most_rounds(project: Project, baseline: RunHeader) -> int:
    """Against a thin baseline it takes more rounds to catch as much, unless the config says no."""
    held, written = project.config.gate.max_rounds, project.as_written.gate
    is_chosen = "max_rounds" in written.model_fields_set and written.max_rounds == held
    return max(held, FULL_TRIALS) if _is_thin(baseline) and not is_chosen else held


def _is_thin(header: RunHeader) -> bool:
    """By passgate's own choice."""
    is_default = header.settings and "baseline.trials" not in header.settings
    is_measured = header.source is Source.LIVE and not header.imported_from
    return bool(is_default and is_measured and (header.plan.trials or FULL_TRIALS) < FULL_TRIALS)
