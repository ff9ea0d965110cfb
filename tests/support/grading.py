"""Load one task from a scratch project, and grade or examine it."""

import asyncio

from passgate.grading import CHECKS, open_grader
from passgate.records import Evidence, Severity
from passgate.running.setting_up import open_workspace
from passgate.suite.loading import load_project, load_suite
from passgate.workflows.check.graders import examine_graders


def suite_at(scratch, env=None):
    return load_suite(
        load_project(scratch.root / "passgate.yaml", scratch.env | (env or {})), CHECKS
    )


def write_task(scratch, config=None, **task):
    task = {"id": "t", "prompt": "Do it."} | task
    return scratch.write({"passgate.yaml": {"agent": {}} | (config or {}), "tasks/t.yaml": task})


def grade(scratch, *checks, response="", tools=(), act=None, env=None, config=None, **task):
    """`checks` go under outcome. `act` is the agent: it is given the workspace's path.

    With `env`, the judge is on.
    """
    suite = suite_at(write_task(scratch, config, outcome=checks, **task), env)

    async def run():
        async with (
            open_grader(suite.project, suite.tasks.values() if env else ()) as grader,
            open_workspace(suite.project, suite.tasks["t"]) as workspace,
        ):
            if act:
                act(workspace.path)
            evidence = Evidence(response=response, tools=tools, files=await workspace.changes())
            return await grader.grade(suite.tasks["t"], evidence, workspace.path)

    return asyncio.run(run())


def reason(scratch, *checks, **trial):
    """Why the trial fails, or None if it passes."""
    result = grade(scratch, *checks, **trial)
    assert result.error is None
    return "; ".join(result.reasons) or None


def examine(scratch, *, strict=False, env=None):
    return asyncio.run(examine_graders(suite_at(scratch, env), strict=strict))


def warnings(report):
    """By name; there must be no failure."""
    assert report.passed, report.findings
    return {each.name: each for each in report.findings if each.severity is Severity.WARNING}


def tool(name, /, result=None, is_error=False, **args):
    return {"name": name, "args": args, "result": result, "is_error": is_error}


def step(name, /, **args):
    return {"calls": [{"name": name, "args": args}]}
