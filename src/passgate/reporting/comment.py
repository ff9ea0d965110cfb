"""The pull request comment: the offline check and the live verdict in one."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from passgate.records import CheckReport, Comparison, Verdict
from passgate.reporting import check as offline
from passgate.reporting import comparison as live
from passgate.reporting.as_markdown import COMMENT_LIMIT, as_markdown
from passgate.reporting.document import Block, Document, Fold, Headline, Mood, Paragraph
from passgate.reporting.holdout import public_report
from passgate.reporting.movement import every_task
from passgate.reporting.sections import skipped_assertions


def pull_request_comment(
    *,
    now: datetime,
    check: CheckReport | None = None,
    comparison: Comparison | None = None,
    lead: str | None = None,
    limit: int = COMMENT_LIMIT,
    page: str | None = None,
    advice: Sequence[str] = (),
    with_bill: bool = True,
) -> str:
    """Markdown of at most `limit` characters, whose first line is the verdict and its reason.

    `lead`, which is trusted Markdown, takes the first line, and the verdict follows it. However
    low the limit, those two stay. `page` is the address of the workflow run whose artifact holds
    the page. `advice`, also trusted, takes the place of the verdict's own. Without `with_bill`, the
    caller shows the bill.
    """
    check, comparison = public_report(check, comparison), public_report(comparison, check)
    if comparison:
        document = _with_verdict(comparison, check, now, page, advice, with_bill)
    elif check:
        document = offline.describe_check(check)
    else:
        document, lead = Document(Headline(Mood.NEUTRAL, [lead or "Nothing was run."])), None
    return as_markdown(replace(document, lead=lead), limit)


def _with_verdict(
    comparison: Comparison,
    check: CheckReport | None,
    now: datetime,
    page: str | None,
    advice: Sequence[str],
    with_bill: bool,
) -> Document:
    comparison = _with_changes_of(check, comparison) if check else comparison
    verdict = live.describe_comparison(comparison, now, page, advice, with_bill=with_bill)
    body = [*verdict.body, *every_task(comparison.decision, live.labels(comparison))]
    if check is None:
        return replace(verdict, body=body)
    body += [] if comparison.candidate else skipped_assertions(offline.present_tasks(check))
    results = offline.results(check, advise=False)
    if check.passed or (check.suite_is_sound and comparison.candidate):
        lead = (
            "Offline check passed." if check.passed else "Live trials outweigh the offline check."
        )
        folded = Fold(f"{lead} {offline.in_short(check)}", results)
        return replace(verdict, body=[*body, folded])
    if comparison.decision.verdict is Verdict.REGRESSION:
        return replace(verdict, body=[*body, Paragraph(offline.headline(check).line), *results])
    # The failed check is what blocks the merge, so it comes first.
    rest: list[Block] = [*results, Paragraph(["Against the baseline: ", *verdict.headline.line])]
    return Document(offline.headline(check), rest + body, verdict.footer)


def _with_changes_of(check: CheckReport, comparison: Comparison) -> Comparison:
    """Both look for changes, and each change is to be shown once."""
    settings = {change.key: change for change in (*comparison.settings, *check.settings)}
    found = any(tasks for _, tasks in comparison.changes)
    changes = comparison.changes if found else check.changes
    return comparison.model_copy(update={"changes": changes, "settings": [*settings.values()]})
