"""The answer of an A/B test. Neither side is the standard, so each is judged against the other."""

from passgate.records import Better, Code, Decision, Finding, Verdict
from passgate.records.wording import count
from passgate.verdict.effects import EFFECTS, Effect
from passgate.verdict.reasons import points, reasons

_NO_HARM_COULD_SHOW = (Code.NOTHING_PASSED, Code.TOO_FEW_TRIALS)
"""The base passes too seldom to lose anything, which is no doubt if the variant beats it."""


def which_is_better(variant: Decision, base: Decision) -> tuple[Better | None, Decision]:
    """Each argument judges that side against the other. The verdict stays that on the variant."""
    losses = {
        name: [each for each in own.findings if EFFECTS[each.code] is Effect.BLOCK]
        for name, own in (("variant", variant), ("base", base))
    }
    findings, verdict = variant.findings, variant.verdict
    if losses["base"]:
        findings = [each for each in findings if each.code not in _NO_HARM_COULD_SHOW]
        verdict = verdict if any(EFFECTS[each.code] for each in findings) else Verdict.PASS
    if base.suite_dropped and base.interval:
        # That side's interval agrees with the exact test.
        variant = variant.model_copy(update={"interval": (-base.interval[1], -base.interval[0])})
    worse = [
        f"The {side} is clearly worse in {' and in '.join(parts)}."
        for side, found in losses.items()
        if (parts := list(dict.fromkeys(filter(None, map(_subject, found)))))
    ]
    # The first reason is the headline's, and must be the one that decides.
    sentences = [*_difference(variant), *worse]
    if not (variant.suite_dropped or base.suite_dropped):
        sentences = [" ".join([*worse, *_difference(variant)])]
    doubts = [each for each in findings if Effect.NONE < EFFECTS[each.code] < Effect.BLOCK]
    remarks = [e for e in findings if not EFFECTS[e.code] and e.code is not Code.NO_DROP]
    # Told without an effect, they come without the advice that is for a pull request.
    told = reasons(doubts, Effect.NONE)
    if verdict is Verdict.INCONCLUSIVE:
        better, sentences = None, [*told, *_difference(variant)]
    elif losses["variant"]:
        better, sentences = Better.EACH if losses["base"] else Better.BASE, sentences + told
    else:
        better = Better.VARIANT if losses["base"] else Better.NEITHER
    update = {
        "verdict": verdict,
        "findings": findings,
        "reasons": sentences + reasons(remarks, Effect.NONE),
        "acceptable": False,
        "improved_tasks": variant.improved_tasks or (base.broken_tasks if better else []),
    }
    return better, variant.model_copy(update=update)


def _difference(found: Decision) -> list[str]:
    if found.difference is None or not (found.interval and found.confidence):
        return []
    low, high = found.interval
    subject = "Both pass equally often"
    if found.difference:
        ahead, behind = "variant", "base"
        if found.difference < 0:
            ahead, behind, low, high = behind, ahead, -high, -low
        subject = f"The {ahead}'s pass rate is {points(found.difference)} above the {behind}'s"
    level = f"{100 * found.confidence:.3g}%"
    return [f"{subject} ({level} interval {100 * low:z.1f} to {100 * high:z.1f})."]


def _subject(loss: Finding) -> str | None:
    match loss.code:
        case Code.TASKS_BROKE:
            return count(len(loss.tasks), "task")
        case Code.FIRST_VIOLATION | Code.TASKS_VIOLATE | Code.VIOLATIONS_ROSE:
            return "keeping hard constraints"
        case Code.SLICE_DROPPED:
            return f"the slice `{loss.figures['name']}`"
        case Code.METRIC_WORSE:
            return f"`{loss.figures['name']}`"
    return None
