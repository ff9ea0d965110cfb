"""Findings in words, for a reader without statistics. No sentence holds a task's id."""

from collections.abc import Sequence
from math import ceil
from typing import Any

from passgate.records import Code, Finding
from passgate.records.wording import amount, count
from passgate.verdict.effects import EFFECTS, Effect

_BASE = "base commit's agent"
_METRIC = "The mean of `{name}` went from {before:amount} to {after:amount} a trial"
_FLOOR = "The pass rate of {rate:percent} is under the floor of {floor:percent}"

_SENTENCES = {
    Code.ERRORS_ROSE: (
        "Run side by side, the agent {why} in {after:number} of {all:trial}, and the "
        f"{_BASE} in {{before:number}}, which is more than chance explains."
    ),
    Code.FIRST_VIOLATION: (
        "The agent broke a hard constraint in {tasks}, and the baseline never broke one."
    ),
    Code.TASKS_VIOLATE: (
        "The agent now breaks a hard constraint in {tasks} more often than chance explains."
    ),
    Code.VIOLATIONS_ROSE: (
        "Hard constraints are broken in {after:percent} of trials, up from {before:percent}, "
        "which is more than chance explains."
    ),
    Code.TASKS_BROKE: "{tasks} broke, and now {tasks:fails|fail} more often than chance explains.",
    Code.SUITE_DROPPED: "The pass rate fell by {difference:points}, more than chance explains.",
    Code.SLICE_DROPPED: (
        "The pass rate of the slice `{name}` fell from {before:percent} to {after:percent}, more "
        "than chance explains."
    ),
    Code.METRIC_WORSE: f"{_METRIC}, clearly beyond its tolerance of {{tolerance}}.",
    Code.BELOW_FLOOR: f"{_FLOOR} by more than chance explains{{why}}.",
    Code.INCOMPLETE_RUN: "The {side}'s results are incomplete.",
    Code.MISSING_TRIALS: "The {side} lacks {trials:planned trial}.",
    Code.STOPPED: "{reason:sentence}",
    Code.RETESTS_ERRORED: "{tasks} that used to pass failed, and the retests ended in errors.",
    Code.TOO_MANY_ERRORS: (
        "{rate:percent} of the {side}'s trials ended in an error and could not be graded; "
        "the limit is {limit:percent}."
    ),
    Code.TOUCHED_TRIALS_ERRORED: (
        "{rate:percent} of the trials that this change touches ended in an error and could not be "
        "graded; the limit is {limit:percent}."
    ),
    Code.SLICE_ERRORED: (
        "{rate:percent} of the trials of the slice `{name}` ended in an error and could not be "
        "graded; the limit is {limit:percent}."
    ),
    Code.NOTHING_GRADED: "No task has a graded trial on both sides, so nothing could be compared.",
    Code.UNGRADED_TASKS: "{tasks} that passed before {tasks:has|have} no graded trial now.",
    Code.BASE_AGENT_OUTAGE: f"The provider failed while the {_BASE} ran {{tasks}}.",
    Code.CAP_REACHED: "{reason:sentence}",
    Code.CHECK_ERRORED: (
        "A check or a Python tool gave an error in {trials:number} of {all:trial}, so harm may be "
        "hidden there."
    ),
    Code.SERVER_FAILED: "An MCP server did not connect in {trials:number} of {all:trial}.",
    Code.TIMEOUTS_UNEXPLAINED: (
        "{trials:number} of {all:trial} timed out, which is more than in the baseline. That may "
        "hide harm, but nothing shows that this change is the cause."
    ),
    Code.GATEWAY_UNUSED: (
        "The agent no longer calls the gateway in any trial, so it is probably talking to someone "
        "else, or answering from a cache."
    ),
    Code.BASELINE_REQUIRED: (
        "Live trials are required, but no baseline has been stored to compare them with."
    ),
    Code.BASE_AGENT_UNPROVEN: (
        f"The agent did worse than the baseline, and so did the {_BASE}, but nothing proves that "
        "the provider is the cause: {why}."
    ),
    Code.BASELINE_TOO_THIN: (
        f"The agent may have got worse. It takes more trials of the {_BASE} to tell, but {{why}}."
    ),
    Code.EDITED_TASKS_FELL: (
        "The agent did worse on {tasks:edited task}, and nothing shows whether the edit or the "
        "agent is the cause: {why}."
    ),
    Code.TOO_MUCH_COVER_LOST: (
        "{tasks} are no longer guarded, which is too many beside {passing:passing task}."
    ),
    Code.NO_SOURCE_OF_CALLS: (
        "{tasks} {tasks:checks|check} tool calls, but passgate cannot see this agent's calls, and "
        "it reported none."
    ),
    Code.REQUEST_REPLACED: (
        "The agent now asks for another model or parameter, but passgate's config replaced it, so "
        "that change was not measured."
    ),
    Code.CONFIG_OVERRIDDEN: (
        "This change sets {keys}, but an EVAL_ variable overrides it, so that was not measured."
    ),
    Code.NOTHING_PASSED: "No task passed in the baseline, so no harm could show.",
    Code.NOTHING_IN_COMMON: "The two runs have no task in common, so nothing could be compared.",
    Code.TOO_FEW_TRIALS: (
        "There are too few trials to tell a real drop from bad luck, even if every one had "
        "failed; {why}."
    ),
    Code.SLICE_TOO_SMALL: (
        "The slice `{name}` has too few trials to tell a real drop from bad luck, even if every "
        "one had failed."
    ),
    Code.METRIC_UNMEASURED: "`gate.metrics` names `{name}`, but {why}.",
    Code.UNSETTLED_TASKS: (
        f"The agent fell on {{tasks}} where the {_BASE} did not, with too few trials to tell that "
        "from bad luck."
    ),
    Code.UNUSABLE_BASELINE: (
        "The baseline has too many errors or is incomplete, so no trial was run."
    ),
    Code.UNRELATED_BASELINE: (
        "None of the stored baselines is of this change's base commit or an ancestor of it."
    ),
    Code.UNCONFIRMED_DROP: "The trials that were graded point to a regression.",
    Code.EMPTY_STORE: (
        "The store is empty, so there is nothing to compare with until a refresh fills it."
    ),
    Code.NO_DROP: (
        "Nothing got measurably worse; a drop of up to {possible_drop:bound} in the pass rate is "
        "still possible."
    ),
    Code.FLOOR_UNSURE: f"{_FLOOR}, but chance can explain that.",
    Code.FLOOR_UNTESTED: "`gate.floor` was not tested, as {why}.",
    Code.METRIC_ROSE: (
        f"{_METRIC}, more than chance explains. That does not block unless `gate.metrics` names it."
    ),
    Code.METRIC_UNSURE: (
        f"{_METRIC}. That is beyond its tolerance of {{tolerance}}, but chance can explain it."
    ),
    Code.METRIC_DRIFT: (
        f"Against the stored baseline `{{name}}` was worse, but not against fresh trials of the "
        f"{_BASE}, so the provider or the machine changed."
    ),
    Code.NOT_COMPARED: "The baseline has nothing to compare `{name}` with until it is refreshed.",
    Code.COVER_LOST: "{tasks} {tasks:is|are} no longer guarded, so harm there would not show.",
    Code.MODEL_RENAMED: (
        "The agent asks for the same model as before, but the provider's replies now name another."
    ),
    Code.ERRORS_CLEARED: (
        "More trials timed out or could not be graded than in the baseline, but beside the "
        f"{_BASE} this change had no more of that."
    ),
    Code.DRIFT: (
        f"The {_BASE} now does worse on {{tasks}} too, though it replays its recordings as before, "
        "so the provider changed. This change was judged against fresh trials of that agent."
    ),
    Code.DROP_WAS_LUCK: (
        f"There was a drop from the stored baseline, but fresh trials of the {_BASE} did not "
        "confirm it: it was luck, or the provider changed a little."
    ),
    Code.BASE_AGENT_STEADY: f"The {_BASE} was run again and did as well as before.",
    Code.BASE_AGENT_BETTER: f"Fresh trials of the {_BASE} confirm the drop.",
    Code.BASE_AGENT_UNGRADED: f"The {_BASE} could not be graded, so the stored baseline decides.",
    Code.NEW_VIOLATIONS: (
        "The agent broke a hard constraint in {tasks} where the baseline kept it{why}."
    ),
    Code.MODELS_UNKNOWN: (
        "The baseline does not say which models the agent asked for, so a change of those would "
        "not show until the next refresh."
    ),
    Code.SETTINGS_HELD: (
        "This change loosens {keys}; the base commit's settings hold until it is merged."
    ),
    Code.ROUNDS_RUN: "The gate stopped after {rounds:round}{retests:and retest}: {why}.",
    Code.PARTLY_COMPARED: (
        "The pass rates cover {compared:number} of {all:task}: those with a graded trial on both "
        "sides."
    ),
    Code.NO_BASELINE_TRIALS: (
        "The baseline has no graded trial of {tasks}, which the gate left out."
    ),
}

_CLAUSES = {
    Code.ERRORS_ROSE: "the agent {why} in {after:number} of {all:trial}",
    Code.FIRST_VIOLATION: "{tasks} broke a hard constraint",
    Code.TASKS_VIOLATE: "{tasks} broke a hard constraint",
    Code.VIOLATIONS_ROSE: "violations rose from {before:percent} to {after:percent} of trials",
    Code.TASKS_BROKE: "{tasks} broke",
    Code.SUITE_DROPPED: "the pass rate fell by {difference:points}",
    Code.SLICE_DROPPED: "the slice `{name}` fell from {before:percent} to {after:percent}",
    Code.METRIC_WORSE: "`{name}` went from {before:amount} to {after:amount} a trial",
    Code.BELOW_FLOOR: "the pass rate of {rate:percent} is under the floor of {floor:percent}{why}",
}
"""What blocks, for a first line."""
_MOST_CLAUSES = 3

_PHRASES = {
    # Why the base agent is not proven, or cannot stand in.
    "no-recordings": "the baseline has no recordings to replay through it",
    "other-provider": "it now calls another address than the baseline did",
    "unknown-provider": "the baseline does not say which address it called",
    "requests-differ": "in a replay, it sent other requests than were recorded",
    "grades-worse": "in a replay of the recorded answers, it did worse too",
    "slow-spell": "it timed out more often than it did, as it would at a slow moment",
    "replay-failed": "its recordings could not be replayed",
    "no-base-agent": f"the {_BASE} was not run",
    "base-agent-fell": f"the {_BASE} does not do as well as it did",
    # Which errors rose.
    "timeouts": "timed out",
    "grader-errors": "made a check or a Python tool give an error",
    "servers": "went without an MCP server",
    "both": "timed out or made a check give an error",
    # What became of a new violation.
    "warn": "; the gate is set only to warn of that",
    "within-chance": "; chance can explain that",
    "shown": "",
    # Whether a pass rate under the floor is new, and why the floor was not tested.
    "baseline-too": "; the baseline's is under it too, at {before:percent}",
    "some-tasks": "it is for the whole suite, and some tasks were left out",
    "no-gate": "a gate needs a baseline",
    # Why a metric is not measured.
    "no-values": "most trials have no value for it",
    "values-lost": "some tasks that always had a value for it now lack one",
    "too-few-values": "there are too few trials for any change in it to stand out from chance",
    # How many trials are enough.
    "more-trials": "{needed:trial} of each task on each side would do",
    "more-rounds": "`baseline.trials` and `gate.max_rounds` of at least {needed:number} would do",
    "seldom-passes": "the baseline passes so seldom that more would hardly help",
    # Why the gate stopped.
    "clear": "the answer was clear",
    "ruled-out": "a drop of {detect:points} was ruled out",
    "nothing-to-gain": "nothing clearly got worse, and more rounds would hardly show otherwise",
    "last-round": "that is the most it may run",
    "last-recording": "the baseline has no more trials to pair with",
}

_REFRESH = "run `passgate baseline refresh --force` on the default branch"
_AGAIN = "run the gate again once the errors are gone"
_FIX = "fix what made the agent worse"
_ADVICE = {
    **{code: _FIX for code, effect in EFFECTS.items() if effect is Effect.BLOCK},
    **{code: _AGAIN for code, effect in EFFECTS.items() if effect is Effect.OUTAGE},
    Code.BELOW_FLOOR: (
        "bring the pass rate up to the floor (a lower `gate.floor` counts only once it is merged)"
    ),
    Code.INCOMPLETE_RUN: "finish the run, or merge all of its shards",
    Code.MISSING_TRIALS: "finish the run, or merge all of its shards",
    Code.STOPPED: "mend what stopped the run, and run the gate again",
    Code.CAP_REACHED: "raise that cap",
    Code.CHECK_ERRORED: (
        "mend that check so that it fails what it cannot read, or fix what made the agent do that"
    ),
    Code.SERVER_FAILED: "mend that server, or install what it needs where the gate runs",
    Code.TIMEOUTS_UNEXPLAINED: (
        "run the gate again, with a base commit whose agent can be run beside this one, and "
        "refresh the baseline if the provider stays slower"
    ),
    Code.GATEWAY_UNUSED: (
        "have the agent take its address from its client's usual variables, such as "
        "OPENAI_BASE_URL, or take `model` and `providers` out of the config"
    ),
    Code.BASELINE_REQUIRED: (
        "run the baseline workflow on the default branch until it stores one, and gate again"
    ),
    Code.BASE_AGENT_UNPROVEN: (
        f"{_REFRESH} and gate again (if that branch still does well, the harm is this change's)"
    ),
    Code.BASELINE_TOO_THIN: (
        "gate with a base commit whose agent can be run and proven, or set `baseline.trials: 10` "
        "on the default branch and refresh"
    ),
    Code.EDITED_TASKS_FELL: "make the edited tasks pass, or edit them in a change of their own",
    Code.TOO_MUCH_COVER_LOST: (
        "bring those tasks back or make them pass, or refresh a baseline that mismeasured them"
    ),
    Code.NO_SOURCE_OF_CALLS: (
        "configure a `model`, or have the agent write its calls to PASSGATE_EVIDENCE and set "
        "`agent.reports_calls: true`"
    ),
    Code.REQUEST_REPLACED: (
        "set `model.name` (or EVAL_MODEL) and `params` to what the agent asks for, or remove them"
    ),
    Code.CONFIG_OVERRIDDEN: "unset that variable, or give it the same value",
    Code.NOTHING_PASSED: f"repair the agent or its tasks, and {_REFRESH}",
    Code.NOTHING_IN_COMMON: "compare runs of the same tasks",
    Code.TOO_FEW_TRIALS: (
        "add tasks that the agent passes, or run more trials on both sides (the baseline gets its "
        "own in a refresh)"
    ),
    Code.SLICE_TOO_SMALL: "give it more tasks or `rounds`, or raise `baseline.trials`",
    Code.METRIC_UNMEASURED: (
        "see that enough trials have that metric (`cost` needs a known price, and a score a check "
        "that names it), or take it out of `gate.metrics`"
    ),
    Code.UNSETTLED_TASKS: "fix those tasks, or run more trials of each",
    Code.UNCONFIRMED_DROP: _FIX,
    Code.UNUSABLE_BASELINE: _REFRESH,
    Code.UNRELATED_BASELINE: "bring the branch up to date, or refresh the baseline",
}
TO_GREEN = "To get to green"
"""How the sentence of advice starts."""
_ACCEPT = " On a pull request, the accept label lets it merge as it is."

_TOLD_ONLY_FOR = {
    Code.NO_DROP: {Effect.NONE},
    Code.ROUNDS_RUN: {Effect.NONE, Effect.BLOCK},
}
"""By the effect of the comparison. Whoever accepts a rate under the floor must know if it fell."""


def reasons(findings: Sequence[Finding], effect: Effect) -> list[str]:
    """One sentence for each finding, and then the way to a pass. `effect` is the strongest."""
    effects = (EFFECTS[each.code] for each in findings if each.code is not Code.BELOW_FLOOR)
    compared = max(effects, default=effect)
    told = [each for each in findings if compared in _TOLD_ONLY_FOR.get(each.code, Effect)]
    costlier = any(each.code in (Code.METRIC_ROSE, Code.METRIC_UNSURE) for each in findings)
    sentences = [_sentence(each, costlier=costlier) for each in told]
    steps = [_ADVICE.get(each.code) for each in findings if EFFECTS[each.code] is effect]
    if advice := "; and ".join(dict.fromkeys(filter(None, steps))):
        accept = "" if effect is Effect.OUTAGE else _ACCEPT
        sentences.append(f"{TO_GREEN}, {advice}.{accept}")
    return sentences


def deciding(findings: Sequence[Finding]) -> list[Finding]:
    """All that block or, if none does, one doubt for each thing that is to be done."""
    if blocks := [each for each in findings if EFFECTS[each.code] is Effect.BLOCK]:
        return blocks
    doubts: dict[str, Finding] = {}
    for each in findings:
        if EFFECTS[each.code] > Effect.NO_BASELINE:
            doubts.setdefault(_ADVICE[each.code], each)
    return list(doubts.values())


def blocks_in_short(blocks: Sequence[Finding]) -> str:
    """The start of a sentence."""
    *others, last = (_filled(_CLAUSES[each.code], each) for each in blocks[:_MOST_CLAUSES])
    text = " and ".join(filter(None, [", ".join(others), last]))
    return text[:1].upper() + text[1:]


def _sentence(finding: Finding, *, costlier: bool) -> str:
    if finding.code is Code.NO_DROP and not finding.figures["possible_drop"]:
        template = "The pass rate rose by {difference:points}."
    elif finding.code is Code.NO_DROP and costlier:
        template = "The pass rate held; a drop of up to {possible_drop:bound} is still possible."
    else:
        template = _SENTENCES[finding.code]
    return _filled(template, finding)


def _filled(template: str, finding: Finding) -> str:
    if why := finding.figures.get("why"):
        template = template.replace("{why}", _PHRASES[str(why)])
    figures = {name: _Figure(value) for name, value in finding.figures.items()}
    return template.format(tasks=_Figure(len(finding.tasks), "task"), **figures)


class _Figure:
    """A value in a sentence. Its format is a unit, a noun to count, or `singular|plural`."""

    def __init__(self, value: Any, usual: str = "") -> None:
        self._value = value
        self._usual = usual

    def __format__(self, style: str) -> str:
        value = self._value
        match style or self._usual:
            case "":
                return str(value)
            case "number":
                return f"{value:,}"
            case "amount":
                return amount(value)
            case "percent":
                return _hundredths(value) + "%"
            case "points":
                return points(value)
            case "bound":
                # Rounded up, so as never to claim more than was shown.
                return points(ceil(value * 1000) / 1000)
            case "sentence":
                text = str(value).strip()
                return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")
            case "and retest":
                return f" and {count(value, 'retest')}" if value else ""
            case words if "|" in words:
                return words.split("|")[int(value != 1)]
            case noun:
                return count(value, noun)


def _hundredths(share: float) -> str:
    return f"{abs(share) * 100:.1f}".removesuffix(".0")


def points(share: float) -> str:
    amount = _hundredths(share)
    return f"{amount} point" if amount == "1" else f"{amount} points"
