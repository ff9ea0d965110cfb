"""How a command ends. This is the only place where exceptions become exit codes."""

import logging
import signal
import sys
import traceback
from collections.abc import Coroutine
from enum import IntEnum
from typing import Any, NoReturn, TypeVar

import click

from passgate.errors import PassgateError, UsageError

Result = TypeVar("Result")


class Exit(IntEnum):
    PASS = 0
    FAILED = 1
    USAGE = 2
    INCONCLUSIVE = 3
    INTERRUPTED = 130


_BY_VERDICT = {"regression": Exit.FAILED, "inconclusive": Exit.INCONCLUSIVE}


def finish(code: int) -> NoReturn:
    raise click.exceptions.Exit(code)


def finish_with(verdict: str) -> NoReturn:
    finish(_BY_VERDICT.get(verdict, Exit.PASS))


def wait_for(work: Coroutine[Any, Any, Result]) -> Result:
    """Run it. SIGTERM, like Ctrl-C, cancels it, so that processes and workspaces are cleaned up."""
    import asyncio

    # Python 3.11 makes the repr of what the main task returns, which is slow for a large report.
    results: list[Result] = []

    async def cancellable() -> None:
        task = asyncio.current_task()
        assert task
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        results.append(await work)

    try:
        asyncio.run(cancellable())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    return results[0]


def tell(message: str) -> None:
    """To standard error, where the text of agents and files must not act as a command."""
    from passgate.reporting.inert import for_log

    click.echo(for_log(message), err=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        with tqdm.external_write_mode(sys.stderr):
            tell(record.getMessage())


_RESUMABLE = ("run", "gate", "ab", "baseline")


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        logger = logging.getLogger("passgate")
        logger.setLevel(logging.INFO)
        logger.handlers = [_Handler()]
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except (PassgateError, OSError) as error:
            tell(f"Error: {error}")
            finish(Exit.USAGE if isinstance(error, UsageError) else Exit.INCONCLUSIVE)
        except KeyboardInterrupt:
            kept = " Finished trials are in the run file; --resume goes on from them."
            tell(f"Interrupted.{kept if ctx.invoked_subcommand in _RESUMABLE else ''}")
            finish(Exit.INTERRUPTED)
        except Exception:
            # Python would exit with 1, and a fault of ours would pass for a regression.
            tell(f"{traceback.format_exc()}Error: this is a bug in passgate, not a verdict.")
            finish(Exit.INCONCLUSIVE)
