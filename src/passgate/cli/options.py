"""Options that several commands share. Related ones reach a command as one argument."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from passgate.records import Shard

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(path_type=Path)

config_option = click.option(
    "--config", type=FILE, default="passgate.yaml", show_default=True, help="The suite's config."
)
live_option = click.option(
    "--live", is_flag=True, help="Call the real model, which costs money. Otherwise scripts answer."
)
trials_option = click.option(
    "--trials", type=click.IntRange(1), help="For each task.  [default: run.trials]"
)
fresh_option = click.option(
    "--fresh",
    is_flag=True,
    help="Reuse no reply of the baseline or of the change's earlier gates, and pay for everything.",
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an existing run file.")


def _without_sandbox(_: click.Context, __: click.Parameter, given: bool) -> None:
    from passgate.suite.suite import NO_SANDBOX

    # As a variable, it also reaches the base commit's project.
    os.environ[NO_SANDBOX] = "1" if given else ""


sandbox_option = click.option(
    "--no-sandbox",
    is_flag=True,
    envvar="PASSGATE_NO_SANDBOX",
    expose_value=False,
    callback=_without_sandbox,
    help="Run the agent's commands on this machine as it is, for one that has no sandbox. It "
    "changes no fingerprint, but the agent sees other paths, so fewer replies are reused. "
    "PASSGATE_NO_SANDBOX=1 does the same.",
)


def format_option(*extra: str) -> Decorator:
    return click.option(
        "--format",
        "format_",
        type=click.Choice(["text", "markdown", "json", *extra], case_sensitive=False),
        default="text",
        show_default=True,
        help="What is printed on standard output.",
    )


def _bundle(argument: str, build: Callable[..., Any], **options: Decorator) -> Decorator:
    """Add `options` to a command, which gets `argument`: what `build` makes of their values."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def bundled(**values: Any) -> Any:
            built = build(**{name: values.pop(name) for name in options})
            return command(**values, **{argument: built})

        decorated: Command = bundled
        for option in reversed(options.values()):
            decorated = option(decorated)
        return decorated

    return decorate


def _selection(task: tuple[str, ...], tag: tuple[str, ...], split: str | None) -> Any:
    from passgate.records import Split
    from passgate.suite.suite import Selection

    return Selection(task, tag, Split(split) if split else None)


selection_options = _bundle(
    "selection",
    _selection,
    task=click.option("--task", multiple=True, metavar="ID", help="Only this task. Repeatable."),
    tag=click.option("--tag", multiple=True, help="Only tasks with this tag. Repeatable."),
    split=click.option("--split", type=click.Choice(["dev", "holdout"]), help="Only this split."),
)


def _import_options(**values: str | None) -> Any:
    from passgate.importers import ImportOptions

    return ImportOptions(**values)


import_options = _bundle(
    "options",
    _import_options,
    **{
        name: click.option(f"--{name}", help=f"Where a file holds several: {picks}.")
        for name, picks in {
            "agent": "a value of a table's column `agent`, or Harbor's NAME or NAME/MODEL",
            "provider": "a promptfoo provider, by its label or else its id",
            "prompt": "a promptfoo prompt, by its label or its column's number",
            "scorer": "an Inspect scorer as NAME or NAME.KEY, or one of Harbor's rewards",
        }.items()
    },
)


def _destination(out: Path | None, resume: bool, overwrite: bool) -> Any:
    from passgate.cli.destination import Destination

    if resume and overwrite:
        raise click.UsageError("--resume and --overwrite exclude each other.")
    if resume and not out:
        raise click.UsageError("--resume needs --out, the run file to go on with.")
    return Destination(out, resume, overwrite)


output_options = _bundle(
    "destination",
    _destination,
    out=click.option("--out", type=FILE, help="The run file.  [default: a new one in .passgate/]"),
    resume=click.option(
        "--resume",
        is_flag=True,
        help="Keep the trials that --out already holds, which count toward the caps. The suite, "
        "the agent and the plan must be the same, though --trials may grow.",
    ),
    overwrite=overwrite_option,
)


def _shard(_: click.Context, __: click.Parameter, text: str | None) -> "Shard | None":
    if not text:
        return None
    from passgate.records import Shard

    number, _slash, of = text.partition("/")
    if not (number.isdecimal() and of.isdecimal() and 1 <= int(number) <= int(of) <= 1000):
        raise click.BadParameter("write I/N, as in 2/4, with I from 1 to N and N at most 1000.")
    return Shard(number=int(number), of=int(of))


shard_option = click.option(
    "--shard", metavar="I/N", callback=_shard, help="Only the I-th of N even parts of the trials."
)


def _ks(_: click.Context, __: click.Parameter, text: str | None) -> list[int]:
    words = text.replace(",", " ").split() if text else []
    if not all(word.isdecimal() and len(word) < 10 and int(word) for word in words):
        raise click.BadParameter("write whole numbers from 1 up, as in 1,2,4.")
    return sorted({int(word) for word in words})


k_option = click.option(
    "--k", "ks", metavar="K,K,…", callback=_ks, help="For pass@k and pass^k.  [default: 1,2,4,…]"
)
