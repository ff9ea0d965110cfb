"""How a command ends. This is the only place where exceptions become exit codes."""

import logging
import signal
import sys
import traceback
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from types import FrameType
from typing import Any, NoReturn, TypeVar

import click

from passgate.errors import PassgateError, UsageError
from passgate.host.files import with_place

Result = TypeVar("Result")


class Exit(IntEnum):
    PASS = 0
    FAILED = 1
    USAGE = 2
    INCONCLUSIVE = 3
    INTERRUPTED = 130


_STOPS = (signal.SIGINT, signal.SIGTERM)
_BY_VERDICT = {"regression": Exit.FAILED, "inconclusive": Exit.INCONCLUSIVE}


def finish(code: int) -> NoReturn:
    raise click.exceptions.Exit(code)


def finish_with(verdict: str) -> NoReturn:
    finish(_BY_VERDICT.get(verdict, Exit.PASS))


def wait_for(work: Coroutine[Any, Any, Result]) -> Result:
    """Run it. SIGTERM, like Ctrl-C, cancels it, so that processes and workspaces are cleaned up."""
    import asyncio

    from passgate.host import git

    # Python 3.11 makes the repr of what the main task returns, which is slow for a large report.
    results: list[Result] = []

    async def cancellable() -> None:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task
        loop.add_signal_handler(signal.SIGTERM, task.cancel)
        cancelling = {number: signal.getsignal(number) for number in _STOPS}

        def stop(number: int, frame: FrameType | None) -> None:
            if callable(cancel := cancelling[signal.Signals(number)]):
                git.interrupt()
                loop.call_soon_threadsafe(git.resume)
                cancel(number, frame)

        with _handled(dict.fromkeys(_STOPS, stop)):
            results.append(await work)

    try:
        # A loop that closes leaves SIGTERM unhandled.
        with _handled({signal.SIGTERM: signal.default_int_handler}):
            asyncio.run(cancellable())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    return results[0]


@contextmanager
def _handled(handlers: Mapping[signal.Signals, Callable[..., None]]) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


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
            with _handled({signal.SIGTERM: signal.default_int_handler}):
                return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except (PassgateError, OSError) as error:
            tell(f"Error: {with_place(error)}")
            finish(Exit.USAGE if isinstance(error, UsageError) else Exit.INCONCLUSIVE)
        except KeyboardInterrupt:
            kept = " Finished trials are in the run file; --resume goes on from them."
            tell(f"Interrupted.{kept if ctx.invoked_subcommand in _RESUMABLE else ''}")
            finish(Exit.INTERRUPTED)
        except Exception:
            # Python would exit with 1, and a fault of ours would pass for a regression.
            tell(f"{traceback.format_exc()}Error: this is a bug in passgate, not a verdict.")
            finish(Exit.INCONCLUSIVE)
