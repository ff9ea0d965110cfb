"""The one place where a verdict is made."""

from collections.abc import Iterable

from passgate.records import Code, Decision, Finding, Statistics, Verdict
from passgate.verdict.effects import EFFECTS, Effect
from passgate.verdict.reasons import reasons

_VERDICTS = {
    Effect.NONE: Verdict.PASS,
    Effect.NO_BASELINE: Verdict.NO_BASELINE,
    Effect.IMPASSE: Verdict.INCONCLUSIVE,
    Effect.OUTAGE: Verdict.INCONCLUSIVE,
    Effect.BLOCK: Verdict.REGRESSION,
}


def decide(findings: Iterable[Finding], statistics: Statistics | None = None) -> Decision:
    """The verdict rests on the findings alone; `statistics` are only carried along."""
    found = sorted(findings, key=lambda finding: list(EFFECTS).index(finding.code))
    effect = EFFECTS[found[0].code]
    assert effect or found[0].code is Code.NO_DROP, "a pass needs a measurement behind it"
    verdict = _VERDICTS[effect]

    def tasks(*codes: Code) -> list[str]:
        return sorted({task for each in found if each.code in codes for task in each.tasks})

    fields = dict(statistics or Statistics())
    fields["ungraded_tasks"] = sorted({*fields["ungraded_tasks"], *tasks(Code.EDITED_TASKS_FELL)})
    if verdict is Verdict.INCONCLUSIVE:
        fields["improved_tasks"] = []
    return Decision(
        verdict=verdict,
        reasons=reasons(found, effect),
        findings=found,
        acceptable=effect in (Effect.BLOCK, Effect.IMPASSE),
        drifted_tasks=tasks(Code.DRIFT),
        lost_tasks=tasks(Code.COVER_LOST, Code.TOO_MUCH_COVER_LOST),
        **fields,
    )
