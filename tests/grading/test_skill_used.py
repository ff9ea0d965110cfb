"""`skill_used`, on what each program was seen to send."""

import asyncio

import pytest

from passgate.grading import open_grader
from passgate.records import Evidence, Message, Role, Status, ToolCall
from support.grading import suite_at, write_task

TEXT = "---\nname: notes\ndescription: Release notes.\n---\nWrite them.\n"
NUMBERED = "".join(f"{n}\t{line}\n" for n, line in enumerate(TEXT.splitlines(), 1))


def called(name, result=None, failed=False, /, **args):
    return Evidence(tools=[ToolCall(name=name, args=args, result=result, is_error=failed)])


def said(text, role=Role.USER):
    return Evidence(transcript=[Message(role=role, text=text)])


def holds(scratch, evidence, name="notes", type_="skill_used"):
    suite = suite_at(write_task(scratch, behavior=[{"type": type_, "name": name}]))

    async def run():
        async with open_grader(suite.project) as grader:
            return await grader.grade(suite.tasks["t"], evidence, None)

    status = asyncio.run(run()).status
    assert status is not Status.ERROR
    return status is Status.PASS


@pytest.mark.parametrize(
    ("evidence", "is_used"),
    [
        (called("Skill", "Launching skill", skill="notes"), True),
        (called("Skill", "Launching skill", skill="office:notes"), True),
        (called("activate_skill", name="notes"), True),
        (called("skill", "Base directory for this skill: /w/skills/notes\n", name="Other"), True),
        (called("Read", NUMBERED, file_path="/workspace/.claude/skills/notes/SKILL.md"), True),
        (called("Read", NUMBERED, file_path="/home/agent/plugins/plugin/SKILL.md"), True),
        (called("exec_command", f"Output:\n{TEXT}", cmd="cd a && sed -n 1,99p SKILL.md"), True),
        (called("exec_command", TEXT, True, cmd="cat notes/SKILL.md; false"), True),
        (called("read", None, True, path="notes/SKILL.md"), False),
        (called("read", path=".pi/skills/notes/SKILL.md"), True),
        (said("Base directory for this skill: /workspace/.claude/skills/notes\n\nWrite."), True),
        (said("<skill>\n<name>notes</name>\n<path>/w/notes/SKILL.md</path>\n</skill>"), True),
        (said('<skill name="notes" location="/w/notes/SKILL.md">\nWrite.</skill>'), True),
        (Evidence(response="I used the skill notes, in notes/SKILL.md."), False),
        (called("Skill", "Unknown skill", True, skill="notes"), False),
        (called("Skill", "Launching skill", skill="release-notes"), False),
        (called("Bash", "skills/notes/SKILL.md", command="ls skills/notes/SKILL.md"), False),
        (called("Write", "File created", file_path="notes/SKILL.md", content=TEXT), False),
        (called("Bash", "cat: notes/SKILL.md: No such file", command="cat notes/SKILL.md"), False),
        (said("<skill>\n<name>notes</name>\n<path>/w/notes/SKILL.md</path>", Role.SYSTEM), False),
        (said("<command-name>/notes</command-name>"), False),
    ],
)
def test_it_holds_only_if_the_skill_reached_the_model(scratch, evidence, is_used):
    assert holds(scratch, evidence) is is_used
    assert holds(scratch, evidence, type_="not_skill_used") is not is_used


@pytest.mark.parametrize(
    ("loaded", "is_used"), [("a:notes", True), ("notes", True), ("b:notes", False)]
)
def test_a_plugins_name_tells_two_skills_apart(scratch, loaded, is_used):
    assert holds(scratch, called("Skill", "Launching", skill=loaded), "a:notes") is is_used
