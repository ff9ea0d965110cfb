"""What is said about the pass rate, the metrics and the slices."""

from passgate.records import Decision, MetricComparison, Verdict
from passgate.records.metrics import SPENDING
from passgate.records.wording import amount, count
from passgate.reporting import display
from passgate.reporting.document import Block, Fold, Line, Quote, Table

MOST_SCORES = 20


def difference(decision: Decision) -> list[str]:
    if decision.difference is None:
        return []
    details = []
    if decision.interval:
        low, high = map(display.signed, decision.interval)
        level = f"{100 * decision.confidence:.3g}% " if decision.confidence else ""
        details.append(f"{level}interval {low} to {high}")
    if decision.p_value is not None:
        details.append("p < 0.001" if decision.p_value < 0.001 else f"p = {decision.p_value:.3f}")
    text = f"Change in pass rate: {display.signed(decision.difference)} points"
    sentences = [text + (f" ({'; '.join(details)})." if details else ".")]
    # A pass says this in its reason.
    is_outage = decision.verdict is Verdict.INCONCLUSIVE and not decision.acceptable
    if is_outage and decision.possible_drop:
        drop = display.points(decision.possible_drop)
        sentences.append(f"Even on the graded trials, a drop of about {drop} is still possible.")
    return sentences


def gated(decision: Decision, labels: tuple[str, str]) -> list[Block]:
    """The slices, and the metrics that `gate.metrics` names."""
    rows: list[list[Line]] = [
        [
            ["Slice ", Quote(each.name), f", {count(each.tasks, 'task')}"],
            [display.percent(each.before)],
            [display.percent(each.after)],
            [f"{display.signed(each.after - each.before)} points"],
            ["no drop"],
        ]
        for each in decision.slices
    ]
    rows += [
        [*_row(each), [f"{each.tolerance} worse"]]
        for each in decision.metrics
        if each.tolerance is not None
    ]
    return [Table(["", *labels, "Change", "Tolerated"], rows)] if rows else []


def other_scores(decision: Decision, labels: tuple[str, str]) -> list[Block]:
    scores = [e for e in decision.metrics if e.tolerance is None and e.name not in SPENDING]
    table = Table(["Mean", *labels, "Change"], [_row(each) for each in scores[:MOST_SCORES]])
    return [Fold(f"Scores that are not gated ({len(scores):,})", [table])] if scores else []


def _row(metric: MetricComparison) -> list[Line]:
    change = metric.after - metric.before
    if metric.name in SPENDING and metric.before:
        told = f"{change / metric.before:+z.0%}"
    else:
        told = "+" * (change > 0) + amount(round(change, 9))
    return [[Quote(metric.name)], [amount(metric.before)], [amount(metric.after)], [told]]
