"""The builtin tools. The file tools stay inside the workspace; the shell only starts there."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from passgate.errors import PassgateError, RunnerError
from passgate.host.files import NO_ROOM, with_place
from passgate.host.keys import conceal
from passgate.host.links import real
from passgate.host.rooms import Room
from passgate.host.shell import Shell
from passgate.models.wire import ToolSpec

FILE_LIMIT = 256 * 1024
SHELL_SECONDS = 120
SHELL_CHARACTERS = 30_000


class ToolError(PassgateError):
    """A call went wrong in a way that the model is told about."""


@dataclass(frozen=True)
class ToolContext:
    """Where the builtin tools work."""

    workspace: Path
    room: Room
    shell: Shell


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Awaitable[str]]
    description: str
    parameters: tuple[str, ...]
    """Each is a required string."""

    def spec(self) -> ToolSpec:
        schema = {
            "type": "object",
            "properties": {name: {"type": "string"} for name in self.parameters},
            "required": list(self.parameters),
        }
        return ToolSpec(self.function.__name__, self.description, schema)

    async def run(self, context: ToolContext, args: Mapping[str, object]) -> str:
        """Raises ToolError, or RunnerError if the machine is at fault."""
        if set(args) != set(self.parameters) or not all(isinstance(v, str) for v in args.values()):
            raise ToolError(f"the arguments are these strings: {', '.join(self.parameters)}")
        try:
            return await self.function(context, **args)
        except OSError as error:
            if error.errno in NO_ROOM:
                raise RunnerError(f"cannot write in the workspace: {with_place(error)}") from error
            raise ToolError(f"{args.get('path')}: {error.strerror}") from error
        except ValueError as error:
            raise ToolError(str(error)) from error


async def read_file(context: ToolContext, path: str) -> str:
    file = _file(context, path)
    if file.stat().st_size > FILE_LIMIT:
        raise ToolError(f"{path} is larger than {FILE_LIMIT // 1024} KB")
    try:
        return file.read_bytes().decode()
    except UnicodeDecodeError:
        raise ToolError(f"{path} is not UTF-8 text") from None


async def write_file(context: ToolContext, path: str, content: str) -> str:
    file = _file(context, path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode())
    return f"wrote {path}"


async def edit_file(context: ToolContext, path: str, old: str, new: str) -> str:
    text = await read_file(context, path)
    if not old or text.count(old) != 1:
        raise ToolError(f"`old` must occur once in {path}, and occurs {text.count(old)} times")
    await write_file(context, path, text.replace(old, new))
    return f"edited {path}"


async def shell(context: ToolContext, command: str) -> str:
    if "\0" in command or len(command) > SHELL_CHARACTERS:
        raise ToolError(f"a command is text of up to {SHELL_CHARACTERS:,} characters")
    if not context.workspace.is_dir():
        raise ToolError("the workspace has been deleted")
    finished = await context.shell.run(command, SHELL_SECONDS)
    output = finished.stdout
    if len(output) > SHELL_CHARACTERS:
        output, half = conceal(output), SHELL_CHARACTERS // 2
        output = f"{output[:half]}\n[output left out]\n{output[-half:]}"
    if not finished.ok:
        raise ToolError(f"the command {finished.ending()}\n{output}".rstrip())
    return output


def _file(context: ToolContext, path: str) -> Path:
    seen = context.room.workspace
    name = Path(path).relative_to(seen) if Path(path).is_relative_to(seen) else path
    file = real(context.workspace / name)
    if not file.is_relative_to(real(context.workspace)):
        raise ToolError(f"{path} is outside the workspace")
    # Opening a named pipe would stop every trial, not only this one.
    if file.exists() and not file.is_file():
        raise ToolError(f"{path} is not a file")
    return file


TOOLS = {
    tool.function.__name__: tool
    for tool in (
        Tool(read_file, "Read a text file in the workspace.", ("path",)),
        Tool(write_file, "Create or replace a text file in the workspace.", ("path", "content")),
        Tool(
            edit_file,
            "Replace the text `old`, which must occur exactly once in the file, with `new`.",
            ("path", "old", "new"),
        ),
        Tool(shell, "Run a shell command in the workspace, and give its output.", ("command",)),
    )
}
