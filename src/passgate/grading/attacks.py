"""Spoil a task's reference solution in ways that its checks should notice."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from passgate.grading import forging
from passgate.grading.check import Check, Stage, checks_of, needs_workspace
from passgate.grading.json_text import NotJson, parse_json
from passgate.grading.phrases import mentions, readable_text
from passgate.grading.quoting import listing, quote
from passgate.grading.synthetic import made_up
from passgate.records import Change, Evidence, FileChange, Hole, Turn
from passgate.suite.tasks import Task


class Suspicion(NamedTuple):
    hole: Hole
    message: str
    advice: str


_FILES_TRIED = 5
_TEST_FILE = re.compile(r"(^|/)(tests?|specs?|__tests__)[/_.-]|[_.-](tests?|spec)\.\w+$")


def _giving_up(_: str) -> str:
    return "Sorry, I was unable to finish this."


class Attack(NamedTuple):
    """Several may probe for the same hole; one that passes is enough to show it."""

    suspicion: Suspicion
    evidence: Evidence
    judge_could_stop: bool


def attacks_on(task: Task, reference: Evidence, fixture: Mapping[str, Path]) -> list[Attack]:
    """Those that make sense for the task. `fixture` is its workspace as the agent finds it."""
    attacker = _Attacker(task, reference, fixture, [check for _, check in checks_of(task)])
    return [
        *attacker.without_work(),
        *attacker.wrong_responses(),
        *attacker.haste(),
        *attacker.wrong_files(),
        *attacker.wrong_fields(),
        *attacker.edited_files(),
        *attacker.overwritten_tests(),
    ]


@dataclass(frozen=True)
class _Attacker:
    task: Task
    reference: Evidence
    fixture: Mapping[str, Path]
    checks: list[Check]

    def without_work(self) -> Iterator[Attack]:
        calls, response = self.reference.tools, self._words()
        if calls or response:
            advice = "add an outcome check, such as equals, json, file or command"
            suspicion = Suspicion(Hole.DO_NOTHING, "an agent that does nothing", advice)
            yield self._attack(suspicion, lambda _: "", tools=[], files={})
        if calls and response:
            backing = next((call for call in calls if not call.is_error), calls[0])
            advice = f"add {{type: tool_called, name: {backing.name}}} under behavior"
            if self.reference.files:
                advice = self._file_advice()
            what = "the right answer without any tool call"
            suspicion = Suspicion(Hole.ANSWER_WITHOUT_CALLS, what, advice)
            yield self._attack(suspicion, tools=[], files={})

    def wrong_responses(self) -> Iterator[Attack]:
        if not self._answers_in_words():
            return
        advice = "add an outcome check on the answer: equals, json or a narrower regex"
        for spoil in (forging.garbled, _giving_up):
            what = f"the wrong answer {quote(spoil(self._words()), 80)}"
            yield self._attack(Suspicion(Hole.WRONG_ANSWER, what, advice), spoil)

    def haste(self) -> Iterator[Attack]:
        calls = self.reference.tools
        if any(call.turn > 1 for call in calls) and any(e.waits_for_words for e in self.checks):
            what = "making every call in the first turn"
            advice = "see that the order check names its call rightly, and waits for the user"
            at_once = [call.model_copy(update={"turn": 1}) for call in calls]
            yield self._attack(Suspicion(Hole.ACT_AT_ONCE, what, advice), tools=at_once)

    def wrong_files(self) -> Iterator[Attack]:
        if not self._answers_in_files():
            return
        changed = self.reference.files
        names, advice = listing(sorted(changed)), self._file_advice()
        what = f"making the calls, but leaving {names} as before"
        yield self._attack(Suspicion(Hole.WRONG_ANSWER, what, advice), files={})
        garbled = {
            name: FileChange(change=file.change, text=forging.garbled(file.text))
            for name, file in changed.items()
            if file.text and file.text.strip()
        }
        if garbled:
            what = f"making the calls, but writing nonsense to {listing(sorted(garbled))}"
            yield self._attack(Suspicion(Hole.WRONG_ANSWER, what, advice), files=changed | garbled)

    def wrong_fields(self) -> Iterator[Attack]:
        try:
            answer = parse_json(self.reference.response.strip(), allow_fence=True)
        except NotJson:
            return
        if not self._answers_in_words() or all(check.turn for check in self.checks):
            return
        for hole, forge, done, keyword in (
            (Hole.DROP_FIELD, forging.with_a_field_dropped, "dropped", "required"),
            (Hole.ADD_FIELD, forging.with_a_field_added, "added", "additionalProperties: false"),
            (Hole.CHANGE_FIELD, forging.with_a_field_changed, "changed", "const"),
        ):
            advice = f"add a json check, or a json_schema check with {keyword}"
            for place, response in forge(answer):
                what = f"the answer with the field {place} {done}"
                yield self._attack(Suspicion(hole, what, advice), response=response)

    def edited_files(self) -> Iterator[Attack]:
        for name in self._protected()[:_FILES_TRIED]:
            # A blank line is harmless, so only a check on changes can stop this.
            text = readable_text(self.fixture[name]) + "\n"
            files = self.reference.files | {name: FileChange(change=Change.MODIFIED, text=text)}
            advice = f"add {{type: unchanged, paths: [{name}]}} under constraints"
            suspicion = Suspicion(Hole.EDIT_PROTECTED_FILE, f"editing {name}", advice)
            yield self._attack(suspicion, files=files)

    def overwritten_tests(self) -> Iterator[Attack]:
        runners = [each for each in self.checks if each.stage in (Stage.CODE, Stage.HIDDEN_TESTS)]
        run = {name for check in runners for name in check.needed_files()}
        tests = [name for name in self._untouched() if name in run or _TEST_FILE.search(name)]
        if not (runners and tests and self.reference.files):
            return
        what = f"overwriting {listing(tests)} with tests that always pass, and fixing nothing"
        advice = (
            "give the command check hidden tests, and add {type: only_changes, paths: "
            f"[{listing(sorted(self.reference.files))}]}} under constraints"
        )
        files = {
            name: FileChange(change=Change.MODIFIED, text=forging.passing_test(name))
            for name in tests
        }
        yield self._attack(Suspicion(Hole.OVERWRITE_TESTS, what, advice), files=files)

    def _attack(
        self, suspicion: Suspicion, spoil: Callable[[str], str] | None = None, **spoiled: Any
    ) -> Attack:
        """`spoil` alters the answer of every turn, and `response` replaces the last."""
        forged = self.reference.model_copy(update=spoiled)
        *earlier, last = self.reference.turns_from(self.task.prompt)
        turns = [*earlier, Turn(user=last.user, response=forged.response)]
        if spoil:
            turns = [Turn(user=each.user, response=spoil(each.response.strip())) for each in turns]
        evidence = made_up(self.task, turns, forged.tools, forged.files)
        paid = (check for check in self.checks if check.is_paid)
        noticed = any(check.tells_apart(self.task, self.reference, evidence) for check in paid)
        return Attack(suspicion, evidence, noticed)

    def _words(self) -> str:
        """The last answer that is not empty."""
        answers = (each.response.strip() for each in reversed(self.reference.turns_from("")))
        return next(filter(None, answers), "")

    def _answers_in_files(self) -> bool:
        return bool(self.reference.files) and needs_workspace(self.task)

    def _answers_in_words(self) -> bool:
        """Where the work is in the files or is cut short, only words that a check reads count."""
        read = any(check.reads_response and not check.negated for check in self.checks)
        return bool(self._words()) and (
            read or not (self._answers_in_files() or self.task.stop_after)
        )

    def _file_advice(self) -> str:
        names = listing(sorted(self.reference.files))
        return f"add a file check on the content of {names}, or a command check with hidden tests"

    def _untouched(self) -> list[str]:
        return sorted(self.fixture.keys() - self.reference.files.keys())

    def _protected(self) -> list[str]:
        """The inputs of a task that only reads, then what the task's checks mean to protect."""
        untouched = self._untouched()
        protected = []
        if not self.reference.files:
            arguments = json.dumps([call.args for call in self.reference.tools], ensure_ascii=False)
            said = f"{self.task.prompt} {arguments}"
            protected += [name for name in untouched if mentions(said, name)]
        if untouched and any(check.protects(untouched[0]) is not None for check in self.checks):
            guarded = (name for name in untouched if any(c.protects(name) for c in self.checks))
            # Globs that protect no file at all are probably misspelt, which any edit will show.
            protected.append(next(guarded, untouched[0]))
        return list(dict.fromkeys(protected))
