"""What `passgate doctor` says."""

import json

from passgate.host.json_text import as_text
from passgate.records import Diagnosis, Evidence, Source, ToolCall
from passgate.records.wording import DISTURBED, NEVER_CALLED
from passgate.reporting import traffic
from passgate.reporting.document import (
    Block,
    Document,
    Heading,
    Headline,
    Line,
    Mood,
    Paragraph,
    Quote,
    ShellCommand,
    Strong,
    section,
)

MOST_CALLS = 20
_SCRIPT_MAY_NOT_FIT = (
    " The script may be at fault: it needs a step for each request, a guardrail's too."
)


def describe_diagnosis(found: Diagnosis) -> Document:
    trial = found.trial
    evidence = trial.evidence or Evidence()
    ending = {"pass": "passed", "fail": "failed", "error": "ended in an error"}[trial.status]
    ending = "ran, and only --live can grade it" if found.has_run and not trial.graded else ending
    reasons = [trial.error.message] if trial.error and not found.has_run else trial.reasons
    title = Strong("The agent runs." if found.works else "The agent does not run as it should.")
    line: Line = [title, f" A {found.source} trial of ", Quote(trial.task), f" {ending}."]
    body: list[Block] = [Paragraph([ShellCommand(" ".join(each.split()))]) for each in reasons]
    body += [Paragraph([NEVER_CALLED])] if trial.uncalled else []
    if evidence.response:
        body.append(Paragraph(["Its answer: ", Quote(evidence.response)]))
    if found.source is not Source.LIVE:
        hint = _SCRIPT_MAY_NOT_FIT if trial.crashed and trial.models else ""
        body.append(
            Paragraph([f"The task's script answered. With --live, the providers do.{hint}"])
        )
    if trial.models:
        body += [Heading("Providers and models"), traffic.models_table(trial.models)]
    elif not found.behind_gateway:
        body.append(Paragraph(["The agent is not behind the gateway, so its requests are unseen."]))
    calls: list[Line] = [_call(call) for call in evidence.tools[:MOST_CALLS]]
    calls += (["Structured output: ", Quote(as_text(each.args))] for each in evidence.outputs)
    body += section("Tool calls", [[line] for line in calls or [["None was read."]]])
    for is_named, what in ((False, "were not offered"), (True, "were offered by name alone")):
        names = [name for name, named in found.unoffered.items() if named is is_named]
        body += section(f"Skills that {what}", [[[Quote(each)]] for each in names])
    unserved = dict.fromkeys(trial.unserved, 1)
    body += traffic.interference_with(found.source, trial.models, unserved, found.withheld)
    return Document(Headline(Mood.GOOD if found.works else Mood.BAD, line), body + _replay(found))


def _call(call: ToolCall) -> Line:
    named = Quote(f"{call.name}({as_text(call.args)})")
    if call.is_error and call.result is None:
        return [named, " got no result"]
    return [named, " failed: " if call.is_error else " gave ", Quote(as_text(call.result))]


def _replay(found: Diagnosis) -> list[Block]:
    if found.replays is None:
        return []
    blocks = section("What differs, and is renamed", [[[Quote(each)]] for each in found.renamed])
    items: list[list[Line]] = [[[Quote(each.difference)]] for each in found.volatile]
    blocks += section("What differs, and could not be settled", items)
    if masks := list(dict.fromkeys(mask for each in found.volatile for mask in each.masks)):
        setting = ShellCommand(f"replay: {{mask: [{', '.join(map(_in_yaml, masks))}]}}")
        blocks.append(Paragraph(["If that text does not matter, mask it: ", setting]))
    if found.disturbed:
        blocks.append(Paragraph([f"No baseline can be stored, as {DISTURBED}."]))
    return [*blocks, Paragraph([_promise(found, has_masks=bool(masks))])]


def _promise(found: Diagnosis, *, has_masks: bool) -> str:
    if not found.replays:
        return "A gate pays for each trial from that difference on, even if nothing has changed."
    unmasked = "Without a mask, a gate pays for each trial from that difference on. With it, a"
    same = f"{unmasked if has_masks else 'A'} second run sent the same requests"
    if found.untried_services:
        return f"{same}. Only --live can show whether its services' replies allow reuse."
    promises = {
        None: ", so a gate reuses such a trial.",
        "day": ". But a reply holds a date that the model may have worked out, so on another day "
        "this task runs fresh.",
        "time": ". But the model made something of a time or an id that cannot be renamed, so this "
        "task always runs fresh.",
    }
    return same + promises[found.holds_for]


def _in_yaml(text: str) -> str:
    return f"'{text}'" if text.isprintable() and "'" not in text else json.dumps(text)
