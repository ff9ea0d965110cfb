"""Find a preset's program, and ask it for its version."""

import re
import shutil
import subprocess
from functools import cache
from tempfile import TemporaryDirectory

from passgate.errors import UsageError
from passgate.host.environment import child_environment
from passgate.host.process import tail
from passgate.suite.presets import preset
from passgate.suite.suite import Project

_VERSION = re.compile(r"\d+\.\d+\.\d+[\w.+-]*")
_SECONDS = 120


def agent_version(project: Project) -> str | None:
    """None without a preset. Raises UsageError if its program is missing or does not run."""
    agent = project.config.agent
    if not agent.preset:
        return None
    env = child_environment(project.environ)
    env["PATH"] = agent.set.get("PATH", env.get("PATH", "")).replace("{root}", str(project.root))
    return _version(agent.preset, tuple(env.items()))


@cache
def _version(name: str, variables: tuple[tuple[str, str], ...]) -> str:
    known, env = preset(name), dict(variables)
    remedy = f"install it with `{known.install}`"
    if not (program := shutil.which(known.command[0], path=env["PATH"])):
        raise UsageError(f"the preset {name} needs the program {known.command[0]}; {remedy}")
    with TemporaryDirectory(prefix="passgate-", ignore_cleanup_errors=True) as home:
        env |= {key: value.replace("{home}", home) for key, value in known.set.items()}
        try:
            output = subprocess.run(
                [program, known.version_flag],
                cwd=home,
                env=env | {"HOME": home},
                input=b"",
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=_SECONDS,
                check=True,
            ).stdout.decode(errors="replace")
        except (OSError, subprocess.SubprocessError) as error:
            said = (getattr(error, "output", None) or b"").decode(errors="replace")
            raise UsageError(f"{program} does not run: {tail(said) or error}; {remedy}") from error
    # A warning may hold other numbers, on lines that say more.
    lines = sorted(filter(_VERSION.search, output.splitlines()), key=len)
    if not (found := lines and _VERSION.search(lines[0])):
        raise UsageError(f"{program} does not give its version: {tail(output)}; {remedy}")
    return found[0].rstrip(".")
