"""Run the workflows on the job's checkout, as the action's inputs say."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from passgate.errors import CheckoutError, OutageError, UsageError
from passgate.gating.aligned import Baseline
from passgate.gating.base_commit import BaseCommit
from passgate.gating.commit_copy import changed_files
from passgate.github.events import ON_A_CHANGE
from passgate.github.folder import KEPT, ResultsFolder, private_copy, shard_files
from passgate.github.job import ActionJob
from passgate.github.repository import GitHubRepository
from passgate.host.git import Git
from passgate.recordings.file import recordings_path
from passgate.records import CheckReport, Comparison, Refresh, RefreshOutcome, Shard, Source
from passgate.running.suites import open_settings, open_suite
from passgate.storage.runfile import Output, stream_run
from passgate.suite.loading import NAME
from passgate.suite.suite import Suite
from passgate.workflows.check.checking import check
from passgate.workflows.identity import digest_of, whole_identity
from passgate.workflows.refresh.refreshing import refresh, refresh_from, refresh_shard
from passgate.workflows.refresh.unstored import Unstored

if TYPE_CHECKING:
    from passgate.gating.keeping import KeptFolder

_MOST_STEPS = 20


class Checkout:
    def __init__(self, job: ActionJob, repository: GitHubRepository) -> None:
        self._job = job
        self._repository = repository
        self._inputs = job.inputs
        self._environ = job.environ_for_git() | {NAME: job.inputs.name or ""}
        self.name: str | None
        try:
            self.name = open_settings(self._inputs.config, self._environ).config.name
        except UsageError:
            self.name = None  # The same mistake is reported when the suite is opened.
        self.folder = ResultsFolder.create(job, self.name or "default")
        self.trials = 0
        self.unstored = 0
        """How many graded trials a refresh leaves that it could not store."""

    async def check(self) -> CheckReport | None:
        self._require_head()
        if self._inputs.results:
            open_settings(self._inputs.config, self._environ)  # Raises for a broken config.
            return None
        return await check(self._suite, base=self._base, fetch=True)

    def agent_changed(self, check: CheckReport | None) -> bool:
        has_replays = bool(check and check.replays)
        if check and check.touch and check.touch.unwatched:
            return True
        return self._start.touches_agent(self._suite, with_docs=not has_replays)

    def adds_suite(self) -> bool:
        project, base = open_settings(self._inputs.config, self._environ), self._start.commit
        if not base:
            return False
        if project.path.exists():
            return project.git.ask("cat-file", "-e", f"{base}:./{project.path.name}") is None
        # Another tool's results need no config, only a step in a workflow.
        return any(name.startswith(".github/") for name in changed_files(project, base))

    def has_baseline(self) -> bool:
        return self._baseline is not None

    def measured(self) -> str | None:
        if self._baseline is None:
            return None
        then = self._baseline.run.header.model_dump_json(
            include={"created", "fingerprints", "fell"}
        )
        if self._inputs.results or not self._suite.config.agent.is_started_here:
            # No fingerprint covers these, so a verdict is of the commits alone.
            return digest_of(then, self._job.change().head, self._base)[:8]
        suite = replace(self._suite, project=self._start.held(self._baseline))
        return digest_of(then, whole_identity(suite, self._start.commit))[:8]

    def can_replay_kept(self) -> bool:
        is_recorded = not self._inputs.results and self._suite.project.has_model
        return is_recorded and self._suite.config.reuse and bool(self._kept.gates())

    def pass_on_trials(self) -> None:
        """A re-run's artifact replaces that of the first attempt, which may hold paid trials."""
        if self._job.is_rerun and self.name and not (self._inputs.results or self._inputs.shard):
            _ = self._kept

    async def measure(self) -> Comparison | None:
        if self._inputs.shard:
            await self._run_shard(self._inputs.shard)
            return None
        with self._run_file() as path:
            comparison = await self._compare(path)
        sides = [side for side in (comparison.candidate, comparison.base_agent) if side]
        self.trials = sum(side.trials for side in sides)
        if any(side.header.source is not Source.LIVE for side in sides):
            raise UsageError("the results are not live, so they say nothing about the agent")
        return comparison

    async def refresh(self) -> Refresh:
        inputs = self._inputs
        if files := self._files():
            job = self._job.identity if inputs.results and not inputs.name else None
            done = await refresh_from(
                inputs.config, self._environ, files, options=inputs.imports, job=job
            )
        else:
            done = await self._measure_and_store()
        self.trials = done.trials_spent
        return done

    async def refresh_shard(self, shard: Shard) -> None:
        with self._run_file() as path:
            await refresh_shard(
                self._suite,
                Output(path),
                shard,
                force=self._inputs.force,
                folder=self._taken_over(),
            )
            self.folder.add_recordings(path)

    async def _measure_and_store(self) -> Refresh:
        """The run file outlives the job unless it was stored, as its trials are paid for."""
        path = Unstored(self._suite.project).private_file
        done = None
        try:
            output = Output(path, overwrite=True)
            done = await refresh(
                self._suite, output, force=self._inputs.force, folder=self._taken_over()
            )
        finally:
            settled = done is not None and done.outcome is not RefreshOutcome.REJECTED
            if path.exists():
                self.folder.add_run(path)
                if not settled:
                    self.folder.add_recordings(path)
                    graded = [trial.graded for trial in stream_run(path)[1]]
                    self.trials, self.unstored = len(graded), sum(graded)
            if settled:
                path.unlink(missing_ok=True)
                recordings_path(path).unlink(missing_ok=True)
        return done

    async def _run_shard(self, shard: Shard) -> None:
        from passgate.workflows.gate_parts import gate_shard

        if self._baseline is None:
            return
        suite = replace(self._suite, project=self._start.held(self._baseline))
        with self._run_file() as path:
            await gate_shard(
                suite, Output(path), self._baseline, shard, self._inputs.trials, self._kept
            )
            self.folder.add_recordings(path)

    async def _compare(self, path: Path) -> Comparison:
        from passgate.workflows.gate import gate
        from passgate.workflows.gate_parts import gate_results

        config, options = self._inputs.config, self._inputs.imports
        # Without a baseline the shards ran nothing, and the gate says so at no cost.
        shards_idled = self._inputs.artifacts and self._baseline is None
        if not shards_idled and (files := self._files()):
            return await gate_results(
                config,
                self._environ,
                files,
                base=self._base,
                out=path,
                options=options,
                folder=None if self._inputs.results else self._kept,
            )
        return await gate(
            self._suite,
            Output(path),
            live=True,
            base=self._base,
            baseline=self._baseline,
            folder=self._kept,
        )

    @cached_property
    def _kept(self) -> "KeptFolder":
        """The verdict's job passes it on in its artifact. Any other only reads it."""
        from passgate.gating.keeping import KeptFolder
        from passgate.github.kept_trials import fetch_kept

        passes_on = self._job.trigger in ON_A_CHANGE and not self._inputs.shard
        folder = self.folder.path if passes_on else self.folder.path.with_name("earlier")
        shutil.rmtree(folder / KEPT, ignore_errors=True)
        why = fetch_kept(self._job, self._repository, self._suite.config.name, folder)
        return KeptFolder(folder / KEPT, is_public=True, notes=[why] if why else [])

    def _taken_over(self) -> "KeptFolder | None":
        return None if self._inputs.force else self._kept

    @cached_property
    def _start(self) -> BaseCommit:
        return BaseCommit(open_settings(self._inputs.config, self._environ), self._base)

    @cached_property
    def _baseline(self) -> Baseline | None:
        return self._start.baseline()

    def _files(self) -> list[Path]:
        """Trials that were run before this step; none if it is to run its own."""
        inputs = self._inputs
        if inputs.artifacts is None:
            return [inputs.results] if inputs.results else []
        files = shard_files(inputs.artifacts, self.name or self._suite.config.name)
        if not files:
            raise OutageError(
                f"no shard left its trials in {inputs.artifacts}; see the shards' logs"
            )
        copies, infos = self.folder.path.with_name("shards"), self._suite.infos()
        shutil.rmtree(copies, ignore_errors=True)
        return [private_copy(each, infos, copies / str(n)) for n, each in enumerate(files)]

    @contextmanager
    def _run_file(self) -> Iterator[Path]:
        """A private file. At the end its trials are counted, and a public copy is made."""
        with TemporaryDirectory(prefix="passgate-ci-") as private:
            path = Path(private, "run.jsonl")
            try:
                yield path
            finally:
                self.folder.add_run(path)
                if path.exists():
                    self.trials = sum(1 for _ in stream_run(path)[1])

    @cached_property
    def _suite(self) -> Suite:
        return open_suite(self._inputs.config, self._environ)

    @cached_property
    def _base(self) -> str | None:
        """A test merge holds the base branch's tip, behind which the event's base can lag."""
        change, parents = self._job.change(), self._parents("HEAD")
        return parents[0] if parents[1:] == [change.head] else change.base

    def _require_head(self) -> None:
        """GitHub makes the test merge in the background, so it can be that of an earlier head."""
        change = self._job.change()
        if not (change.number and (ours := self._git.commit())):
            return
        # An earlier step may have committed on top of it.
        recent = self._git.run("rev-list", "--first-parent", f"-{_MOST_STEPS}", ours).split()
        if not any(change.head in (each, *self._parents(each)) for each in recent):
            raise CheckoutError(f"the job has {ours[:7]}, which does not hold {change.head[:7]}")

    def _parents(self, commit: str) -> list[str]:
        """A depth-1 clone cannot resolve HEAD^, but the commit's own text names its parents."""
        header = (self._git.ask("cat-file", "commit", commit) or "").partition("\n\n")[0]
        return [line.split()[1] for line in header.split("\n") if line.startswith("parent ")]

    @property
    def _git(self) -> Git:
        return Git(self._inputs.config.parent, self._environ)
