"""`type: skill_used`"""

import re
from collections.abc import Iterator

from pydantic import Field

from passgate.grading.check import Check, Context, Ruling, fails
from passgate.grading.quoting import clip, listing
from passgate.host.json_text import as_text
from passgate.records import Evidence, Role, ToolCall

_NAME = r"[\w.:-]+"
_GIVEN = re.compile(
    rf"^(?:Base directory for this skill: .*/({_NAME})$"
    rf"|<command-name>/({_NAME})</command-name>(?=(?s:.*)Base directory for this skill: )"
    rf"|<skill>\n<name>({_NAME})</name>\n<path>.*/({_NAME})/SKILL\.md<"
    rf'|<skill name="({_NAME})" location=".*/({_NAME})/SKILL\.md")',
    re.MULTILINE,
)
"""How Claude Code, Codex and pi hand a skill to the model, also one that the user has named."""
_FOLDER = re.compile(rf"({_NAME})/SKILL\.md")
_FOLDER_IN_RESULT = re.compile(rf"(?m)^(?:Base directory for this skill: |/).*/({_NAME})/?$")
_FRONT_NAME = re.compile(rf"""---\s*\n(?:.*\n){{0,20}}?[\s\d:|→]*name: *["']?({_NAME})""")


class SkillUsed(Check):
    """The skill reached the model: by a tool for skills, by reading its file, or by a command."""

    reads_calls = True

    name: str = Field(min_length=1)
    """Its own, or that of its folder. A plugin's name before a colon is optional."""

    async def assess(self, context: Context) -> Ruling:
        used = set(_used(context.evidence))
        plugin, _, own = self.name.lower().rpartition(":")
        named = [each.lower().rpartition(":") for each in used]
        plugins = {of for of, _, name in named if name == own}
        if plugins and (not plugin or plugin in plugins or plugins == {""}):
            return Ruling(True, f"expected the skill {self.name} not to be loaded" * self.negated)
        others = listing(sorted({clip(name, 80) for _, _, name in named}))
        got = f"only {others}" if used else "none"
        return fails(f"expected the skill {self.name} to be loaded, got {got}")


def _used(evidence: Evidence) -> Iterator[str]:
    for message in evidence.transcript:
        if message.role is Role.USER:
            yield from (name for found in _GIVEN.findall(message.text) for name in found if name)
    for call in evidence.tools:
        yield from _loaded_by(call)


def _loaded_by(call: ToolCall) -> list[str]:
    args, result = call.args if isinstance(call.args, dict) else {}, as_text(call.result)
    if re.fullmatch(r"(\w+_)?skill", call.name, re.IGNORECASE):
        if call.is_error:
            return []
        name = next((args[key] for key in ("skill", "name", "skill_name") if key in args), "")
        return [str(name).removeprefix("/"), *_FOLDER_IN_RESULT.findall(result)[-1:]]
    if "SKILL.md" not in (words := as_text(call.args)):
        return []
    # The result tells: a command can read it and then fail, or only list it. A sample has none.
    is_sample = call.result is None and not call.is_error
    if (names := _FRONT_NAME.findall(result)) or "description:" in result or is_sample:
        return [*names, *_FOLDER.findall(words)]
    return []
