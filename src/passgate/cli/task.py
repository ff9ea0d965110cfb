"""The commands that write tasks."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from passgate.cli import options as shared
from passgate.cli.exits import tell
from passgate.errors import InputError, UsageError

if TYPE_CHECKING:
    from passgate.drafting.conversation import Conversation

_LONGEST_ID = 180
"""Leaves room for a conversation's number."""


@click.group()
def task() -> None:
    """Write tasks."""


def _id(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    if text is not None and not (text.isprintable() and 0 < len(text.strip()) <= _LONGEST_ID):
        raise click.BadParameter(f"write one line of at most {_LONGEST_ID} visible characters.")
    return text and text.strip()


@task.command("from")
@click.argument("file", type=shared.FILE)
@click.option("--id", "id_", callback=_id, help="The new task's id.  [default: from FILE's name]")
@click.option(
    "--conversation", type=click.IntRange(1), metavar="N", help="Only the N-th of a log, from 1."
)
@click.option("--task", metavar="ID", help="Of a run file.  [default: the one that failed]")
@click.option(
    "--trial", type=click.IntRange(0), metavar="N", help="From 0.  [default: the first that failed]"
)
@click.option("--out", type=shared.FILE, help="The task file.  [default: standard output]")
@click.option("--overwrite", is_flag=True, help="Replace an existing task file.")
@shared.config_option
def from_(
    *,
    file: Path,
    id_: str | None,
    conversation: int | None,
    task: str | None,
    trial: int | None,
    out: Path | None,
    overwrite: bool,
    config: Path,
) -> None:
    """Draft a task from a chat log, a trace or a trial.

    Reads OpenAI's, Anthropic's and Gemini's formats, OpenTelemetry GenAI spans and run files. The
    draft has the user's turns, the calls as checks to edit, and a script. No config is needed.

    A log holds messages of Chat Completions, Anthropic, Bedrock's Converse, LangChain or the Vercel
    AI SDK, or requests to Responses, generateContent or Interactions: as a list, an object or JSON
    Lines, of up to 100 MB, plain or gzipped. Messages that name several sessions, as by
    `thread_id`, give one conversation each. A request that names an earlier one in
    `previous_response_id` or `previous_interaction_id` continues it.

    A trace is OTLP JSON or the output of Python's ConsoleSpanExporter, with the messages captured
    in gen_ai.input.messages and gen_ai.output.messages, or in the older gen_ai.prompt.N.* and
    gen_ai.completion.N.*. Requests form one conversation when each repeats the one before. An agent
    that sends only its latest messages needs one trace or a gen_ai.conversation.id. Requests inside
    a tool's span are left out. Phoenix's and LangSmith's spans are read, but not those tools' own
    exports, the Vercel AI SDK's spans or OpenTelemetry's log records.

    Each conversation of up to 201 turns gives a task. System prompts and reasoning are left out,
    and of an image only its type is kept. What a simulated user said becomes fixed turns. A run
    file does not hold its task's workspace, files or checks, so copy those that you need.

    Personal data stays, so read a draft before you commit it. These are redacted: the config's
    keys, the value of any variable whose name ends in KEY, TOKEN, SECRET or PASSWORD, text in the
    shape of a well-known provider's key, the password in a URL, and a long token after Bearer or
    after a name such as api_key.

    \b
    Example:
      passgate task from chat.json --id refund --out tasks/refund.yaml
      passgate task from run.jsonl --task refund --trial 2
    """
    from passgate.drafting.draft import draft, task_file
    from passgate.drafting.redacting import Redactor
    from passgate.records.wording import count
    from passgate.running.suites import open_settings
    from passgate.storage.runfile import is_run_file
    from passgate.storage.scrubbing import secrets_of

    redactor = Redactor(os.environ, secrets_of(open_settings(config, os.environ)))
    # A look at the start of a pipe would use it up.
    if file.is_file() and is_run_file(file):
        if conversation:
            raise InputError(file, "it is a run file; choose with --task and --trial")
        named = _from_run(file, id_, task, trial, config)
    elif task is not None or trial is not None:
        raise InputError(file, "--task and --trial need a run file; for a log, use --conversation")
    else:
        named = _from_log(file, id_, conversation)
    tasks = draft(file, named, redactor)
    content = task_file(tasks).encode()
    if out:
        _write(out, content, overwrite=overwrite)
        tell(f"Drafted {count(len(tasks), 'task')} in {out}. Edit, then run `passgate check`.")
    else:
        click.echo(content, nl=False)


def _from_log(
    file: Path, id_: str | None, wanted: int | None
) -> Iterator[tuple[str, Conversation]]:
    from passgate.drafting.logs import read_conversations

    stem = id_ or _usable(Path(file.name.removesuffix(".gz")).stem)
    for suffix, conversation in read_conversations(file, wanted):
        yield (stem if id_ and wanted else stem + suffix), conversation


def _from_run(
    file: Path, id_: str | None, task: str | None, number: int | None, config: Path
) -> Iterator[tuple[str, Conversation]]:
    from passgate.drafting.trials import choose_trial, conversation_in
    from passgate.storage.runfile import stream_run

    header, trials = stream_run(file)
    trial = choose_trial(file, trials, task, number)
    conversation = conversation_in(file, header, trial, partial(_prompt, config))
    yield id_ or f"{_usable(trial.task)}-trial-{trial.trial}", conversation


def _prompt(config: Path, task: str) -> str | None:
    from passgate.grading import CHECKS
    from passgate.suite.loading import load_project, load_suite

    with suppress(UsageError, KeyError):
        return load_suite(load_project(config, os.environ), CHECKS).tasks[task].prompt
    return None


def _usable(name: str) -> str:
    return "".join(filter(str.isprintable, name))[:_LONGEST_ID].strip() or "task"


def _write(out: Path, content: bytes, *, overwrite: bool) -> None:
    from passgate.storage.runfile import unwritable

    if out.is_dir():
        raise InputError(out, "it is a folder; name a file in it")
    if out.exists() and not overwrite:
        raise InputError(out, "the file exists; pass --overwrite to replace it")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("wb" if overwrite else "xb") as file:
            file.write(content)
    except OSError as error:
        raise unwritable(out, error) from error
