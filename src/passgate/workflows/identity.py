"""Digests of what a gate measures. They vouch for an agent where no replay can."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from passgate.host.files import digest
from passgate.records import Plan, RunHeader, Source
from passgate.running.suites import header_for
from passgate.stats.trials import Side
from passgate.storage.scrubbing import secrets_of
from passgate.suite.suite import Suite
from passgate.suite.watching import docs_filter, is_readme, watch_filter
from passgate.workflows.refresh.uncommitted import uncommitted_files


def agents_of(
    suite: Suite, header: RunHeader, base: str | None = None, *, is_public: bool = True
) -> dict[Side, str]:
    """The checkout's, which `header` describes, and that of the commit `base`.

    The values of its variables count unless the digests are public. A runner's differ by the job.
    """
    project, counts = suite.project, _counts(suite)
    files: list[Path] = []
    if project.in_git:
        files = [*filter(counts, project.tracked), *uncommitted_files(suite, only_new=True)]
    digests = {str(each.relative_to(project.top)): digest(each) for each in sorted(files)}
    # Gate settings are in the config too, and they draw nothing anew.
    digests.pop(str((project.root / project.path.name).relative_to(project.top)), None)
    names, secrets = () if is_public else suite.config.agent.env, secrets_of(suite)
    values = [each for each in map(project.environ.get, names) if each not in secrets]
    agents = {Side.CANDIDATE: digest_of(header.fingerprints.agent, header.address, values, digests)}
    if base:
        listed = project.git.run("ls-tree", "-r", "-z", "--full-tree", base).split("\0")
        own = [each for each in listed if each and counts(project.top / each.partition("\t")[2])]
        agents[Side.BASE] = digest_of(own, header.address, values)
    return agents


def whole_identity(suite: Suite) -> str:
    """Of the agent, the tasks and the settings. It vouches for a verdict without any replay."""
    header, project = header_for(suite, Source.LIVE, Plan()), suite.project
    readmes = (
        each for each in project.tracked if project.has_model and is_readme(each, project.top)
    )
    return digest_of(
        agents_of(suite, header),
        header.model_dump_json(include={"fingerprints", "tasks", "settings", "configured"}),
        suite.config.settings(),
        sorted(map(digest, readmes)),
    )


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _counts(suite: Suite) -> Callable[[Path], bool]:
    """The workflows set the agent's variables. One with recordings may read any other file too,
    since its replays can clear a change that is none."""
    top, has_model = suite.project.top, suite.project.has_model
    is_watched, is_doc = watch_filter(suite, top), docs_filter(suite, top)

    def counts(path: Path) -> bool:
        if has_model and not (is_readme(path, top) or path in suite.task_files):
            return True
        return is_watched(path) or is_doc(path) or path.is_relative_to(top / ".github/workflows")

    return counts
