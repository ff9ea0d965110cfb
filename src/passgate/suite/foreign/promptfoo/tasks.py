"""Make a task of each test with each prompt."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from passgate.errors import InputError
from passgate.host.json_text import json_digest
from passgate.suite.documents import Place
from passgate.suite.foreign.promptfoo.assertions import Translator, Weighted
from passgate.suite.foreign.promptfoo.cases import Case, cases_in
from passgate.suite.foreign.promptfoo.nunjucks import as_json, as_text
from passgate.suite.foreign.promptfoo.parts import Part
from passgate.suite.foreign.promptfoo.prompts import Chat, Prompt, chat_of, prompts_in
from passgate.suite.foreign.promptfoo.reader import Reader, names_file
from passgate.suite.foreign.promptfoo.variables import Variables
from passgate.suite.foreign.source import Source, Translated

TEST_LIMIT = 20_000

_KEYS = {
    "provider": "the test has a provider of its own, and passgate's agent would answer it",
    "providers": "the test is for some providers only, and passgate's agent would answer it",
    "assertScoringFunction": "passgate cannot run the test's assertScoringFunction",
}
_OPTIONS = {
    "transform": "passgate cannot run the transform of the answer",
    "postprocess": "passgate cannot run the postprocess of the answer",
    "transformVars": "passgate cannot run transformVars",
    "storeOutputAs": "trials share nothing, so storeOutputAs cannot hand an answer on",
}


class _Made(NamedTuple):
    task: dict[str, Any]
    """Without its id."""
    name: str
    ending: str
    """Names the prompt, if there are several."""
    case: Case
    checks: Sequence[Weighted]


def tasks_in(source: Source) -> Iterator[Translated]:
    maker = _Maker(Reader(source))
    config, most = maker.reader.config, TEST_LIMIT // len(maker.prompts)
    if len(cases := list(islice(cases_in(maker.reader), most + 1))) > most:
        raise config["tests"].mistake(f"its tests and prompts make over {TEST_LIMIT:,} tasks")
    by_case = [list(maker.tasks(case)) for case in cases]
    if not (made := [each for own in by_case for each in own]):
        cause = "no test has an assertion that passgate is to check, so any answer would pass"
        raise config["tests"].mistake(cause)
    # A test without a check would always pass, so it is no task. The first task tells of it.
    if unchecked := by_case.count([]):
        count = f"{unchecked} whole {'tests' if unchecked > 1 else 'test'} with no check"
        made[0].task["skipped"] = [*sorted({*made[0].task["skipped"], *maker.lost}), count]
    source.private.update(maker.unshown - maker.shown)
    lead = _lead(source)
    for name, each in zip(_ids(made), made, strict=True):
        yield Translated({"id": lead + name} | each.task, partial(_blame, each))


class _Maker:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.prompts = prompts_in(reader)
        self.lost: set[str] = set()
        """What was skipped in tests that are left with no check."""
        self.shown: set[Path] = set()
        self.unshown: set[Path] = set()
        """Files of variables. One that no prompt shows may hold an answer."""
        config, self._skipped = reader.config, set[str]()
        if config["extensions"].value:
            why = "passgate cannot run extensions, which may change tests and their results"
            reader.leave_out(config["extensions"], "extensions", why, self._skipped)
        providers = config["providers"] or config["targets"]
        self._only_provider = _only_provider(providers)
        self._sent = set(re.findall(r"\{\{\s*(\w+)", as_json(providers.value))) - {"prompt"}
        """The variables that a provider puts into its request by itself."""
        self._endings = dict(zip(map(id, self.prompts), _endings(self.prompts), strict=True))

    def tasks(self, case: Case) -> Iterator[_Made]:
        reader, skipped = self.reader, set(self._skipped)
        variables = Variables(reader, case.shared | case.own)
        self.unshown.update(variables.files.values())
        checks = self._checks(case, variables, skipped)
        chosen = case.key("prompts")
        names = [each.expect(str) for each in chosen.each()]
        if unknown := next(
            (n for n in names if not any(p.is_named(n) for p in self.prompts)), None
        ):
            raise chosen.mistake(f"no prompt has the label or the id {unknown!r}")
        if not checks:
            self.lost |= skipped
            return
        prompts = [e for e in self.prompts if not chosen or any(map(e.is_named, names))]
        chats = [self._chat(case, each, variables) for each in prompts]
        self._require_asked(case, chats, variables, skipped)
        for prompt, chat in zip(prompts, chats, strict=True):
            task = self._asked(case, prompt, chat, variables)
            task |= {"outcome": [each.check for each in checks], "skipped": sorted(skipped)}
            yield _Made(task, _name(case), self._endings[id(prompt)], case, checks)

    def _checks(self, case: Case, variables: Variables, skipped: set[str]) -> list[Weighted]:
        reader = self.reader
        if (canned := case.key("providerOutput")).value:
            why = "the test has a providerOutput, so it asks no agent"
            reader.leave_out(canned, "providerOutput", why, skipped)
            return []
        for find, causes in ((case.key, _KEYS), (case.option, _OPTIONS)):
            for name, why in causes.items():
                if any(each.value not in self._only_provider for each in find(name).each()):
                    reader.leave_out(find(name), name, why, skipped)
        metadata = {
            key: each
            for layer in reversed(case.layers)
            for key, each in layer["metadata"].expect(dict, {}).items()
        }
        about = {"description": case.key("description").value, "metadata": metadata}
        context = {"vars": variables.values, "test": about}
        translator = Translator(reader, context, case.option("rubricPrompt"), skipped)
        checks = translator.checks(case.assertions, case.key("threshold"))
        if variables.made_by_code:
            words = as_json([each.value for each in case.assertions])
            variables.require(
                variables.made_by_code if "python" in words else re.findall(r"\w+", words)
            )
        return checks

    def _chat(self, case: Case, prompt: Prompt, variables: Variables) -> Chat:
        before, after = (case.option(key).expect(str, "") for key in ("prefix", "suffix"))
        template = prompt.template.having(before + prompt.template.value + after)
        return chat_of(self.reader, template, variables, case.test)

    def _asked(
        self, case: Case, prompt: Prompt, chat: Chat, variables: Variables
    ) -> dict[str, Any]:
        reader = self.reader
        used = variables.reached(chat.names)
        shown = {variables.files[name] for name in used & variables.files.keys()}
        self.shown |= shown
        # Whatever several tests can share is the template's. It may be the prompt under test.
        own = {name: part.value for name, part in case.own.items()}
        common = {n: variables.loaded[n] for n in used if n not in own or names_file(own[n])}
        files = {reader.config.path, case.layers[-1].path, *prompt.files, *shown}
        wording = {
            "inputs": _digest(
                [own, {n: variables.loaded[n] for n in variables.files.keys() - used}]
            ),
            "template": _digest([chat.template, common]),
            "label": prompt.label and _digest(prompt.label),
            "files": sorted(map(reader.name, files)),
            "system": chat.system,
        }
        return {
            "history": chat.history,
            "prompt": chat.prompt,
            "wording": wording,
            "source": reader.name(case.test.path),
        }

    def _require_asked(
        self, case: Case, chats: list[Chat], variables: Variables, skipped: set[str]
    ) -> None:
        """A provider can read variables by itself, and an agent gets only the prompt."""
        wanted = set[str]().union(*(chat.names for chat in chats))
        used, given = variables.reached(wanted), case.shared | case.own
        if not all(chat.prompt.strip() for chat in chats) or (case.own and wanted and not used):
            names, has = (", ".join(sorted(each)) or "none" for each in (wanted, given))
            raise case.test["vars"].mistake(
                f"the test gives its prompt nothing to ask: of variables, the prompts use {names}, "
                f"and the test has {has}; the agent gets only what `prompts` makes of them"
            )
        if unsent := (given.keys() & self._sent - used) or (set() if wanted else set(case.own)):
            name = min(unsent)
            why = f"the agent would not get the variable {name!r}, as no prompt has {{{{{name}}}}}"
            if any("{{" in chat.template for chat in chats) and not wanted:
                why += ", other than one that is not filled because a tag is left open"
            self.reader.leave_out(given[name], "vars", why, skipped)


def _endings(prompts: Sequence[Prompt]) -> list[str]:
    """Prompts without variables are often the questions themselves, and come and go as tests do."""

    def label(prompt: Prompt) -> str:
        text = prompt.template.value
        return _slug(prompt.label or ("prompt" if "{{" in text else text))

    return [f"/{each}" for each in _numbered([*map(label, prompts)])] if prompts[1:] else [""]


def _only_provider(providers: Part) -> list[Any]:
    """The names of the provider, if there is just one. A test that names it says nothing new."""
    match [each.value for each in providers.each()]:
        case [dict(keys)]:
            return [keys.get("id"), keys.get("label")]
        case [name]:
            return [name]
    return []


def _name(case: Case) -> str:
    """It depends on no other test, and on no template."""
    own = {name: part.value for name, part in case.own.items()}
    described = _slug(as_text(case.key("description").value))
    if described and case.test["description"] and not case.is_one_of_many:
        return described
    texts = (each for _, each in sorted(own.items()) if isinstance(each, str))
    words = _slug(" ".join(each[:100] for each in texts if not names_file(each)))[:40].rstrip("-")
    return f"{described or words or 'test'}-{_digest(own)[:6]}"


def _ids(made: Sequence[_Made]) -> list[str]:
    """Tests of one name differ by their variables, or else by their checks."""
    names = [each.name for each in made]
    for mark in (lambda task: task["wording"]["inputs"], lambda task: _digest(task["outcome"])):
        counts = Counter(zip(names, (each.ending for each in made), strict=True))
        names = [
            f"{name}-{mark(each.task)[:6]}" if counts[name, each.ending] > 1 else name
            for name, each in zip(names, made, strict=True)
        ]
    return _numbered([name + each.ending for name, each in zip(names, made, strict=True)])


def _numbered(names: list[str]) -> list[str]:
    counts, seen, found = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        found.append(f"{name}-{seen[name]}" if counts[name] > 1 else name)
    return found


def _lead(source: Source) -> str:
    """Keeps the tasks of two configs apart."""
    name = Path(source.name(source.document.path)).with_suffix("")
    place = _slug(str(name).removesuffix("promptfooconfig"))
    return place and f"{place}/"


def _slug(text: str) -> str:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text[:200]).lower())
    return "-".join(words)[:50].rstrip("-")


def _digest(value: Any) -> str:
    # Through JSON once, so that keys of any kind can be sorted.
    return json_digest(json.loads(json.dumps(value)))


def _blame(made: _Made, place: Place, cause: str) -> InputError:
    match place:
        case ["outcome", int(index), *_]:
            part: Part = made.checks[index].part
            kind = isinstance(part.value, dict) and part.value.get("type")
            way_out = f"; mend it, or add `skip: [{kind}]` beside `from`" if kind else ""
            return part.mistake(cause.partition(": ")[2] + way_out)
    return made.case.test.mistake(cause)
