"""The tasks behind lost cover and other doubts, which stand unfolded under the verdict."""

from passgate.records import Code, Comparison, Decision
from passgate.reporting.document import Block, Line, Quote, section
from passgate.reporting.sections import names

MOST_DETAILS = 5

_TITLES = {
    Code.TIMEOUTS_UNEXPLAINED: "Tasks that timed out",
    Code.BASE_AGENT_UNPROVEN: "The base commit's agent fell too, and is not proven",
    Code.EDITED_TASKS_FELL: "Edited tasks that fell",
    Code.UNSETTLED_TASKS: "Tasks with too few trials",
    Code.NO_SOURCE_OF_CALLS: "Tasks that check calls which nothing reports",
}


def lost_cover(comparison: Comparison) -> list[Block]:
    lost, removed = comparison.decision.lost_tasks, set(comparison.changes.removed)
    kinds = {
        "Deleted, or renamed and edited": [task for task in lost if task in removed],
        "Edited, and now failing on both sides": [task for task in lost if task not in removed],
    }
    items: list[list[Line]] = [[[f"{kind}: ", *names(ids)]] for kind, ids in kinds.items() if ids]
    return section("Lost cover", items)


def unexplained(decision: Decision) -> list[Block]:
    blocks = []
    for finding in decision.found(*_TITLES):
        items: list[list[Line]] = [[names(finding.tasks)]]
        items += (
            [["The base commit's agent on ", Quote(task), ": ", Quote(text)]]
            for task, text in sorted(finding.details.items())[:MOST_DETAILS]
        )
        blocks += section(_TITLES[finding.code], items)
    for finding in decision.found(Code.CHECK_ERRORED, Code.SERVER_FAILED):
        what = "check" if finding.code is Code.CHECK_ERRORED else "server"
        errors: list[Line] = [[Quote(e)] for e in sorted(set(finding.details.values()))]
        blocks += section(f"The {what} to mend", [[names(finding.tasks), *errors[:MOST_DETAILS]]])
    for finding in decision.found(Code.REQUEST_REPLACED):
        texts = sorted(set(finding.details.values()))[:MOST_DETAILS]
        blocks += section("Not measured", [[["The agent ", Quote(text)]] for text in texts])
    return blocks
