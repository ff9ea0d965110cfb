"""What a change is held to: its base commit's store, and the stricter of both sides' settings."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from operator import le
from typing import Any

from passgate.baselines.store import Store
from passgate.errors import UsageError
from passgate.gating.aligned import Baseline
from passgate.gating.commit_copy import changed_files, copy_of
from passgate.gating.reuse import held_to
from passgate.gating.stored import Stored, commits_of, nearest, open_store
from passgate.records import Code, Finding
from passgate.suite.config import THIN_TRIALS, Config
from passgate.suite.strict import Margin
from passgate.suite.suite import Project, Suite
from passgate.suite.watching import docs_filter, watch_filter


def _stricter_metrics(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """A share and an amount cannot be compared, so then the base's holds."""
    held = ours | theirs
    for name in ours.keys() & theirs:
        if all(map(le, Margin.parse(ours[name]), Margin.parse(theirs[name]))):
            held[name] = ours[name]
    return held


def _stricter_slices(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    held = theirs | ours
    for name in ours.keys() & theirs:
        both = ours[name], theirs[name]
        tasks = dict.fromkeys(task for each in both for task in each["tasks"])
        held[name] = {"rounds": max(each["rounds"] for each in both), "tasks": list(tasks)}
    return held


_STRICTER: dict[str, Callable[[Any, Any], Any]] = {
    "gate.alpha": max,
    "gate.detect": min,
    "gate.max_rounds": max,
    "gate.max_error_rate": min,
    "gate.constraints": lambda *both: max(both, key=["warn", "test", "block"].index),
    "gate.drift": min,
    "gate.floor": lambda *both: max(both, key=lambda floor: floor or 0),
    "gate.metrics": _stricter_metrics,
    "gate.slices": _stricter_slices,
    "baseline.trials": lambda *both: max(both, key=lambda trials: trials or THIN_TRIALS),
    "agent.error_patterns": lambda ours, theirs: [each for each in ours if each in theirs],
    "agent.tool_error_patterns": lambda ours, theirs: [
        *ours,
        *(p for p in theirs if p not in ours),
    ],
}
"""The settings that can let a worse agent through, and how to pick the stricter of two."""


class BaseCommit:
    """Without a `revision`, HEAD's baseline is used and only the masks are held to its."""

    def __init__(self, project: Project, revision: str | None, *, fetch: bool = True) -> None:
        self._project = project
        # What a branch has gained since the change left it is no part of the change.
        shared = revision and project.git.ask("merge-base", "--end-of-options", revision, "HEAD")
        self._revision = shared or revision
        self._fetch = fetch

    @cached_property
    def commit(self) -> str | None:
        return self._revision and commits_of(self._project, fetch=self._fetch).resolve(
            self._revision
        )

    def stored(self) -> Stored | None:
        """The commit's own baseline, or its nearest ancestor's."""
        return nearest(self._project, self._store, self._revision, fetch=self._fetch)

    def baseline(self) -> Baseline | None:
        stored = self.stored()
        return stored.baseline() if stored else None

    def why_no_baseline(self) -> list[Finding]:
        why = Finding.of(Code.UNRELATED_BASELINE if self._store.entries() else Code.EMPTY_STORE)
        untested = Finding.of(Code.FLOOR_UNTESTED, why="no-gate")
        return [why, untested] if self._project.config.gate.floor else [why]

    def held(self, baseline: Baseline) -> Project:
        """The project without what the change loosens, which takes effect only once merged.

        The baseline's settings count if the commit has no config to read.
        """
        config, stored = self._project.config, baseline.run.header.settings
        if not self.commit:
            return replace(self._project, config=held_to(config, stored), written=config)
        if self._has_same_config:
            return self._project
        config = held_to(config, self._config.settings() if self._config else stored)
        theirs = _limits(self._config) if self._config else stored
        for key, ours in _limits(config).items():
            section, name = key.split(".")
            part = getattr(config, section)
            try:
                changed = {name: _STRICTER[key](ours, theirs.get(key, ours))}
                if section != "agent":
                    changed[name] = getattr(part.model_validate(changed), name)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise UsageError(f"the baseline has no valid value for {key}") from error
            config = config.model_copy(update={section: part.model_copy(update=changed)})
        return replace(self._project, config=config, written=self._project.config)

    def configured(self) -> Mapping[str, str] | None:
        """The model that its config file names, if that is known."""
        if self.commit and self._has_same_config:
            return self._project.configured
        return self._then.configured if self._then else None

    def touches_agent(self, suite: Suite, *, with_docs: bool = False) -> bool:
        """Whether the config or a watched file differs from the commit's."""
        if not self.commit:
            return True
        top = suite.project.git.top() or suite.root
        filters = [watch_filter(suite, top), *[docs_filter(suite, top)] * with_docs]
        names = changed_files(suite.project, self.commit)
        return any(is_watched(top / name) for name in names for is_watched in filters)

    @cached_property
    def _store(self) -> Store:
        """A change that names another store is still held to what was stored before."""
        project = self._project
        store = open_store(project, fetch=self._fetch)
        if store.entries() or not (then := self._config):
            return store
        former = project.config.model_copy(update={"name": then.name, "baseline": then.baseline})
        return open_store(replace(project, config=former), fetch=self._fetch)

    @property
    def _config(self) -> Config | None:
        return self._then.config if self._then else None

    @cached_property
    def _then(self) -> Project | None:
        """The commit's, if it has a valid config that differs from the checkout's."""
        try:
            if not self.commit or self._has_same_config:
                return None
            with copy_of(self._project, self.commit) as copy:
                return copy
        except UsageError:
            return None

    @cached_property
    def _has_same_config(self) -> bool:
        """Most changes leave it alone, and then the commit need not be copied to read it."""
        git, name = self._project.git, self._project.path.name
        then = git.ask("rev-parse", f"{self.commit}:./{name}")
        return then is not None and then == git.ask("hash-object", "--", name)


def usual_base(project: Project, baseline: Baseline | None) -> str | None:
    """Where HEAD left the default branch, or the commit of its baseline if that is newer."""
    git, remote = project.git, project.config.baseline.remote
    if not git.commit():
        return None
    if baseline:
        measured = baseline.run.header.commit and git.commit(baseline.run.header.commit)
    else:
        stored = BaseCommit(project, None).stored()
        measured = stored.entry.commit if stored else None
    default = git.default_branch(remote)
    if not default or default == git.branch():
        return measured
    tips = [git.commit(f"refs/{each}/{default}") for each in ("heads", f"remotes/{remote}")]
    # Given several commits, git finds the newest of their merge bases with HEAD.
    left = git.ask("merge-base", "HEAD", *filter(None, [*tips, measured]))
    return left if left and (baseline or BaseCommit(project, left).stored()) else measured


def held_settings(project: Project) -> list[Finding]:
    written = _limits(project.as_written)
    keys = [f"`{key}`" for key, value in _limits(project.config).items() if value != written[key]]
    if project.config.replay != project.as_written.replay and project.config.reuse:
        keys.append("`replay.mask`")
    return [Finding.of(Code.SETTINGS_HELD, keys=", ".join(keys))] if keys else []


def _limits(config: Config) -> dict[str, Any]:
    places = (key.split(".") for key in _STRICTER)
    written = config.model_dump(mode="json", include={"gate", "baseline", "agent"})
    return {f"{part}.{name}": written[part][name] for part, name in places}
