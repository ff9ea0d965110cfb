"""Reports for the renderers, counted and judged by the real code."""

from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options

from passgate.records import (
    Aspect,
    CheckReport,
    CheckResult,
    CheckState,
    Comparison,
    Count,
    ErrorKind,
    Evidence,
    Fingerprints,
    Message,
    ModelInfo,
    Role,
    Run,
    RunHeader,
    Source,
    Status,
    TaskInfo,
    Trial,
    TrialError,
    Usage,
)
from passgate.running.summary import summarize
from passgate.suite.config import GatePolicy
from support.gates import compare

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)
BASE, HEAD = "1a2b3c4" + "0" * 33, "9f8e7d6" + "0" * 33
STEADY = {f"steady-{number}": "PPPPPP" for number in range(12)}
_STATUSES = {"P": Status.PASS, "F": Status.FAIL, "V": Status.FAIL, "E": Status.ERROR}


def trial(task, number, letter, reason):
    """`letter` is P, F, E, or V for a failure that broke a constraint."""
    broke = CheckResult(
        aspect=Aspect.CONSTRAINTS, type="unchanged", state=CheckState.FAILED, reason=reason
    )
    answer = "the answer is 42, I think" if letter == "P" else f"the answer is {reason}, I think"
    steps = [
        Message(role=Role.USER, text=f"Solve {task}"),
        Message(role=Role.CALL, tool="read_file", text='{"path": "notes.txt"}'),
        Message(role=Role.RESULT, tool="read_file", text="six times seven"),
        Message(role=Role.ASSISTANT, text=answer),
    ]
    return Trial(
        task=task,
        trial=number,
        status=_STATUSES[letter],
        reasons=[reason] if letter in "FV" else [],
        error=TrialError(kind=ErrorKind.PROVIDER, message=reason) if letter == "E" else None,
        constraints=letter != "V",
        checks=[broke] if letter == "V" else [],
        evidence=Evidence(response=answer, transcript=steps),
        usage=Usage(input_tokens=900, output_tokens=100, cost=0.01),
        duration=1.5,
    )


def run(outcomes, *, reasons=None, **header):
    """`outcomes` maps each task to one letter for each trial."""
    defaults = {
        "source": Source.LIVE,
        "commit": HEAD,
        "created": NOW,
        "model": ModelInfo(name="some-model"),
        "fingerprints": Fingerprints(suite="5eed5eed5eed5eed"),
        "tasks": dict.fromkeys(outcomes, TaskInfo()),
    }
    trials = [
        trial(task, number, letter, (reasons or {}).get(task, "wrong answer"))
        for task, letters in outcomes.items()
        for number, letter in enumerate(letters)
    ]
    return summarize(Run(RunHeader(**defaults | header), trials), GatePolicy())


def run_of(*trials):
    """The trials get their numbers here."""
    numbered = [edited(each, trial=number) for number, each in enumerate(trials)]
    return summarize(Run(RunHeader(source=Source.LIVE), numbered), GatePolicy())


def with_evidence(letter, reason="wrong answer", *, task="named", **evidence):
    return edited(trial(task, 0, letter, reason), evidence=Evidence(**evidence))


def compared(before, after, **header):
    """Both sides also have the `STEADY` tasks, so that there are enough for a verdict."""
    old = header | {"commit": BASE, "created": NOW - timedelta(days=3), "variant": None}
    return judged(run(STEADY | before, **old), run(STEADY | after, **header))


def judged(baseline, candidate):
    tallies = [
        {task: summary.tally for task, summary in side.tasks.items()}
        for side in (baseline, candidate)
    ]
    shared = baseline.splits.keys() & candidate.splits.keys()
    return Comparison(
        suite=candidate.header.suite,
        decision=compare(*tallies, GatePolicy()),
        baseline=baseline,
        candidate=candidate,
        splits={split: (baseline.splits[split], candidate.splits[split]) for split in shared},
    )


def regression(task="named", **header):
    return compared({task: "P" * 10}, {task: "F" * 10}, **header)


def checked(**fields):
    defaults = {
        "suite": "default",
        "fingerprint": "5eed5eed5eed5eed",
        "tasks": {"named": TaskInfo(), "arrow": TaskInfo()},
        "samples": Count(tried=5, good=5),
        "scripts": Count(tried=2, good=2),
    }
    return CheckReport(**defaults | fields)


def edited(record, **fields):
    return record.model_copy(update=fields)


class Rendered(HTMLParser):
    """What GitHub's parser makes of Markdown: its tags, its code spans, and all other text."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.code, self.prose, self.open = [], [], "", []
        options = Options.CMARK_OPT_UNSAFE
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options=options))
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        if tag != "br":
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_comment(self, data):
        self.tags.append("comment")

    def handle_data(self, data):
        if self.open[-1:] == ["code"]:
            self.code.append(data)
        else:
            self.prose += data
