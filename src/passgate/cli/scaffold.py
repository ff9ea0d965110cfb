"""`init` and `schema`."""

import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from passgate.cli.options import config_option

if TYPE_CHECKING:
    from passgate.workflows.scaffold.options import InitOptions
    from passgate.workflows.scaffold.starting import Scaffold

UNSET_ACTION = "OWNER/passgate@main"
_SANDBOX = (
    "The model's commands run in a sandbox, which needs Linux and bubblewrap.\n"
    "On a machine without them, --no-sandbox lets those commands run on the machine itself."
)


@click.command()
@config_option
@click.option("--command", help="How your own agent is started.  [default: the builtin agent]")
@click.option(
    "--preset", metavar="NAME", help="An off-the-shelf coding agent, such as claude-code."
)
@click.option("--model", metavar="NAME", help="The model of a preset or of the builtin agent.")
@click.option("--judge", metavar="NAME", help="The model that grades, if a task has a judge.")
@click.option("--function", metavar="FILE:NAME", help="Your agent as a Python function.")
@click.option("--url", help="Your agent as a service: its address, or with --start its path.")
@click.option("--start", help="How the service is started on {port}.")
@click.option("--body", metavar="JSON", help="What is posted to it, with {prompt} inside.")
@click.option("--answer", metavar="PATH", help="Where its JSON reply holds the answer.")
@click.option("--build", help="What must be run once before the agent.")
@click.option(
    "--gateway/--no-gateway",
    default=None,
    help="Have the agent call its models through passgate.  [default: on, where it can]",
)
@click.option(
    "--env", multiple=True, metavar="NAME", help="A variable that the agent needs. Repeatable."
)
@click.option(
    "--action",
    default=UNSET_ACTION,
    show_default=True,
    metavar="REF",
    help="Where the workflows find your copy of the action.",
)
def init(config: Path, **given: Any) -> None:
    """Write a config, starter tasks and workflows. Overwrites nothing.

    A command gets the prompt on standard input, or as {prompt}, and prints its answer. A function
    takes `prompt` or `messages`, and returns its answer.

    \b
    Example:
      passgate init --command "python agent.py" --env OPENAI_API_KEY
      passgate init --preset claude-code
      passgate init --preset codex --model gpt-5.5
      passgate init --function bot.py:reply
      passgate init --start "uvicorn app:app --port {port}" --url /chat --answer reply
    """
    from passgate.workflows.scaffold.options import InitOptions
    from passgate.workflows.scaffold.starting import scaffold

    options = InitOptions(**given)
    result = scaffold(config, options, os.environ)
    for path in result.written:
        click.echo(f"Wrote {path}")
    for path in result.kept:
        click.echo(f"Kept {path}, which was there already")
    for paragraph in (*_notes(result, options), _next_steps(result, config)):
        click.echo(f"\n{paragraph}")


def _notes(result: "Scaffold", options: "InitOptions") -> Iterator[str]:
    setup = result.setup
    if setup is None:
        if options.describe_an_agent:
            yield "The config was kept, so its agent is as it was."
    elif setup.agent["type"] == "builtin":
        needed = "EVAL_PROVIDER" if options.model else "EVAL_PROVIDER, EVAL_MODEL"
        yield f"Live trials need {needed} and EVAL_API_KEY. `check` needs none.\n{_SANDBOX}"
    elif known := setup.preset:
        laid = ", ".join(result.laid) or "nothing yet, as none was found"
        given = f"Each trial is given these instructions and skills: {laid}."
        for key, names in setup.offers.items():
            shown = ", ".join("this folder" if each == "." else each for each in names)
            given = (
                f"Each trial loads these {key} as your users do: {shown}.\n"
                f"To gate this repository's own instructions instead, delete agent.{key}."
            )
        yield (
            f"{given}\n"
            f"It needs its program (`{known.install}`), and live trials need EVAL_API_KEY.\n"
            f"{_SANDBOX}"
        )
    elif command := setup.agent["command"]:
        yield (
            f"The agent runs as: {shlex.join(command)}\n"
            "It starts in an empty folder, so name this project's files as {root}/FILE.\n"
            "Its home is empty, and beyond the basics it sees only the variables in agent.env."
        )
    first = result.first
    if first.tests:
        yield f"The tasks are the tests in {', '.join(first.tests)}."
    for name, cause in first.refused.items():
        yield f"The tests in {name} are left out: {cause}"
    if first.needs_judge and not (options.judge or options.model):
        yield "They need a judge. Add `judge: {name: MODEL}` to the config, or set EVAL_MODEL."
    if setup and setup.gateway and not setup.preset:
        keys = " and ".join(setup.providers.values()) or "EVAL_PROVIDER and EVAL_API_KEY"
        yield f"The agent calls its models through passgate's gateway. Live trials need {keys}."
    if options.action == UNSET_ACTION and any(path.suffix == ".yml" for path in result.written):
        yield f"Before you push, point {UNSET_ACTION} in the workflows at your copy of passgate."


def _next_steps(result: "Scaffold", config: Path) -> str:
    flag = "" if config == Path("passgate.yaml") else f" --config {shlex.quote(str(config))}"
    live = "" if result.setup is None or result.setup.gateway else " --live"
    steps = {
        f"passgate doctor{live}{flag}": "runs one trial, and says what passgate saw",
        f"passgate check{flag}": "tests the tasks, offline",
        f"passgate baseline refresh{flag}": "once committed: measures the agent, live",
        f"passgate gate --live{flag}": "after a change: exits 1 if the agent got worse",
    }
    width = max(map(len, steps))
    first = (
        f"Next, make the tasks in {result.tasks} your own, and run:" if result.tasks else "Next:"
    )
    return "\n".join([first, *(f"  {step:{width}}  # {does}" for step, does in steps.items())])


@click.command()
@click.argument("name", required=False, type=click.Choice(["config", "task", "run"]))
@click.option("--config", expose_value=False, hidden=True)  # Every command takes it.
@click.option("--text", is_flag=True, help="List every key with its meaning, for reading.")
def schema(name: str | None, text: bool) -> None:
    """Print the JSON Schema of the config, of a task file, or of a run file's lines.

    With no argument, print one object that holds all three, by name.

    \b
    Example:
      passgate schema config --text
      passgate schema task > .passgate-schemas/task.json
    """
    from passgate.workflows.schemas import SCHEMAS, as_text

    if text:
        click.echo("\n\n".join(as_text(SCHEMAS[each]()) for each in ([name] if name else SCHEMAS)))
        return
    printed = SCHEMAS[name]() if name else {each: build() for each, build in SCHEMAS.items()}
    click.echo(json.dumps(printed, indent=1))
