"""Tell which files were written to, even if they were then put back as they had been."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from passgate.host.deadline import Deadline
from passgate.host.files import INSTALLED, LITTER, walk
from passgate.host.process import Finished
from passgate.host.rooms import Needs, OpenRoom

Stamps = set[tuple[Path, tuple[int, ...]]]


def stamps(
    paths: Iterable[Path], *, packages: bool = False, without: Collection[str] = ()
) -> Stamps:
    """A link counts together with the file that it leads to."""
    found: Stamps = set()
    skip = LITTER if packages else LITTER | INSTALLED
    for path in paths:
        files = [path]
        with suppress(OSError):
            files = [each for _, each in walk(path, skip, without)]
        for file in files:
            with suppress(OSError):
                for look in (file.lstat, file.stat) if file.is_symlink() else (file.lstat,):
                    e = look()
                    found.add((file, (e.st_ino, e.st_size, e.st_mtime_ns, e.st_ctime_ns)))
    return found


@dataclass
class Writes:
    """What the tasks' own commands wrote, within the paths that they name."""

    done: set[Path] = field(default_factory=set)
    open: Counter[Path] = field(default_factory=Counter)
    """For each path, how many commands that name it are still running."""

    def accounts_for(self, file: Path) -> bool:
        return file in self.done or any(self.open[each] for each in (file, *file.parents))


@dataclass(frozen=True)
class NotingRoom(OpenRoom):
    writes: Writes = field(default_factory=Writes)

    async def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        deadline: Deadline,
        *,
        stdin: str = "",
        needs: Needs | None = None,
    ) -> Finished:
        named = needs.read if needs else ()
        before = stamps(named)
        self.writes.open.update(named)
        try:
            return await super().run(argv, env, deadline, stdin=stdin, needs=needs)
        finally:
            self.writes.done.update(file for file, _ in before ^ stamps(named))
            self.writes.open.subtract(named)
