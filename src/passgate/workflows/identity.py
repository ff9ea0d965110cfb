"""Digests of what a gate measures. They vouch for an agent where no replay can."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from passgate.gating.commit_copy import changed_files
from passgate.host.files import digest
from passgate.records import Plan, RunHeader, Source
from passgate.running.suites import header_for
from passgate.stats.trials import Side
from passgate.storage.scrubbing import secrets_of
from passgate.suite.suite import Suite
from passgate.suite.watching import docs_filter, is_readme, watch_filter
from passgate.workflows.refresh.uncommitted import uncommitted_files, untracked_files

_OF_A_JOB = re.compile(r":\d{4,5}\b|\d{10,}")
"""A port, or the id of a run."""


def agents_of(
    suite: Suite, header: RunHeader, base: str | None = None, *, on_runner: bool = True
) -> dict[Side, str]:
    """The checkout's, which `header` describes, and that of the commit `base`."""
    project, counts = suite.project, _counts(suite)
    files = list(filter(counts, [*project.tracked, *_new_files(suite)])) if project.in_git else []
    # A change can mend its agent in a workflow, by installing a package.
    changed = changed_files(project, base) if base else ()
    files += (project.top / each for each in changed if each.startswith(".github/workflows/"))
    digests = {
        str(each.relative_to(project.top)): (digest(each), os.access(each, os.X_OK))
        for each in sorted(files)
        # Gate settings are in the config too, and they draw nothing anew.
        if each != project.root / project.path.name
    }
    values = _variables(suite, on_runner=on_runner)
    agents = {Side.CANDIDATE: digest_of(header.fingerprints.agent, header.address, values, digests)}
    if base:
        listed = project.git.run("ls-tree", "-r", "-z", "--full-tree", base).split("\0")
        own = [each for each in listed if each and counts(project.top / each.partition("\t")[2])]
        agents[Side.BASE] = digest_of(own, header.address, values)
    return agents


def whole_identity(suite: Suite, base: str | None) -> str:
    """Of the agent, the tasks and the settings. It vouches for a verdict without any replay."""
    header, project = header_for(suite, Source.LIVE, Plan()), suite.project
    readmes = (
        each for each in project.tracked if project.has_model and is_readme(each, project.top)
    )
    return digest_of(
        agents_of(suite, header, base)[Side.CANDIDATE],
        header.model_dump_json(include={"fingerprints", "tasks", "settings", "configured"}),
        suite.config.settings(),
        sorted(map(digest, readmes)),
    )


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _new_files(suite: Suite) -> set[Path]:
    """Those that git neither tracks nor ignores, without reports and the like."""
    project = suite.project
    code = (each for each in untracked_files(project) if not project.may_be_output(each))
    return {*code, *uncommitted_files(suite)}.difference(project.tracked)


def _variables(suite: Suite, *, on_runner: bool) -> list[str | bool]:
    """Of a key, only whether it is set counts. A runner's paths and ports differ by the job."""
    environ, secrets = suite.project.environ, secrets_of(suite)

    def known(value: str) -> str | bool:
        if any(each in value for each in secrets) or (on_runner and value.startswith("/")):
            return True
        return _OF_A_JOB.sub("", value) if on_runner else value

    return [known(environ.get(name, "")) for name in suite.config.agent.env]


def _counts(suite: Suite) -> Callable[[Path], bool]:
    """For an agent with recordings nearly all files do, as replays can clear a change of those."""
    top, has_model = suite.project.top, suite.project.has_model
    is_watched, is_doc = watch_filter(suite, top), docs_filter(suite, top)

    def counts(path: Path) -> bool:
        if has_model and not (is_readme(path, top) or path in suite.task_files):
            return True
        return is_watched(path) or is_doc(path)

    return counts
