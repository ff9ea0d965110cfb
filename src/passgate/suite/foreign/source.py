"""What the reader of another tool's tests is given, and what it gives back."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from passgate.records import Split
from passgate.suite.documents import Blame, YamlFile
from passgate.suite.strict import Strict


class From(Strict):
    """Tasks from another tool's file, which is read in place."""

    file: str = Field(alias="from", max_length=255)
    """skill-creator's evals or trigger prompts, or a config of promptfoo. promptfoo's tests may be
    YAML, JSON, JSON Lines or CSV, and a task's id comes from its test's description, or else from
    its variables. A chat must end with the user's message. Templates can use variables, `if`,
    `for`, `set` and the common filters, for up to 200 MB of text in a million steps. Files must lie
    in the repository, and .env is never read."""
    skip: list[str] = Field(default_factory=list)
    """Types of assertion to leave out, or `files` for an eval's missing input files. Reports name
    them, and count the tests that have no check left."""
    prefix: str = ""
    """For the tasks' ids, where two files would give the same."""
    tags: list[str] = Field(default_factory=list)
    """The tags of all these tasks."""
    split: Split = Split.DEV
    """The split of all these tasks. Held-out tests get ids that say nothing."""


@dataclass(frozen=True)
class Source:
    document: YamlFile
    """JSON is read as YAML too, which gives each value its line."""
    root: Path
    """The absolute folder of passgate's config."""
    top: Path
    """Of the repository. A reader opens no file outside it."""
    skip: frozenset[str]
    private: set[Path] = field(default_factory=set)
    """A reader adds every further file that holds tests or answers. No agent sees those."""

    def name(self, path: Path) -> str:
        """As a task names a file."""
        return os.path.relpath(path.resolve(), self.root)


class Translated(NamedTuple):
    task: dict[str, Any]
    """As a task file would have it."""
    blame: Blame
    """Names the test's place in the other tool's file."""


class Format(NamedTuple):
    name: str
    usual_names: tuple[str, ...]
    """Globs of the files in which `init` looks for it."""
    claims: Callable[[Any], bool]
    """By the file's data."""
    read: Callable[[Source], Iterator[Translated]]
    """Raises InputError for all that it cannot translate."""
    is_of_skill: bool = False
