"""The pull request comment: the live verdict with the offline check in it, or that check alone."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from passgate.records import CheckReport, Comparison, Verdict
from passgate.reporting import check as offline
from passgate.reporting import comparison as live
from passgate.reporting.as_markdown import COMMENT_LIMIT, as_markdown
from passgate.reporting.document import Block, Fold, Headline, Mood, Paragraph
from passgate.reporting.holdout import public_report
from passgate.reporting.movement import every_task, labels
from passgate.reporting.sections import skipped_assertions


def live_comment(
    comparison: Comparison,
    now: datetime,
    *,
    check: CheckReport | None = None,
    limit: int = COMMENT_LIMIT,
    page: str | None = None,
    advice: Sequence[str] = (),
    with_bill: bool = True,
) -> str:
    """Markdown of at most `limit` characters. Its first line stays, however low that is.

    `page` is the page's address. `advice`, which is trusted Markdown, takes the place of the
    verdict's own. Without `with_bill`, the caller shows the bill.
    """
    check, comparison = public_report(check, comparison), public_report(comparison, check)
    comparison = _with_changes_of(check, comparison) if check else comparison
    more = every_task(comparison.decision, labels(comparison))
    if check:
        more += [] if comparison.candidate else skipped_assertions(offline.present_tasks(check))
        more.append(Fold(f"The offline check {_ending(check)}", offline.results(check)))
    document = live.describe_comparison(comparison, now, page, advice, more)
    is_cleared = not check or check.passed or (check.suite_is_sound and comparison.candidate)
    if check and not is_cleared and comparison.decision.verdict is not Verdict.REGRESSION:
        # The failed check is what blocks the merge.
        aside: list[Block] = [Paragraph(["Against the baseline: ", *document.headline.line])]
        document = offline.describe_check(check, advice or None, aside)
    return as_markdown(document if with_bill else replace(document, footer=[]), limit)


def offline_comment(
    check: CheckReport,
    *,
    limit: int = COMMENT_LIMIT,
    lead: str | None = None,
    advice: Sequence[str] | None = None,
    is_aside: bool = False,
) -> str:
    """`lead` and `advice` are trusted Markdown, in place of the first line and the next step."""
    check = public_report(check)
    own: list[Block] = [Paragraph(offline.headline(check).line)] if lead else []
    document = offline.describe_check(check, advice, own, is_aside=is_aside)
    if lead:
        document = replace(document, headline=Headline(Mood.NEUTRAL, [lead]))
    return as_markdown(document, limit)


def _ending(check: CheckReport) -> str:
    if check.passed:
        return "passed"
    return "failed, which live trials outweigh" if check.suite_is_sound else "failed"


def _with_changes_of(check: CheckReport, comparison: Comparison) -> Comparison:
    """Both look for changes, and each change is to be shown once."""
    settings = {change.key: change for change in (*comparison.settings, *check.settings)}
    found = any(tasks for _, tasks in comparison.changes)
    changes = comparison.changes if found else check.changes
    return comparison.model_copy(update={"changes": changes, "settings": [*settings.values()]})
