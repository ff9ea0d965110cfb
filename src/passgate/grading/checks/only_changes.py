"""`type: only_changes`"""

from passgate.grading.changes import Glob, covered, describe_changes
from passgate.grading.check import HOLDS, Check, Context, Ruling, fails
from passgate.grading.quoting import listing


class OnlyChanges(Check):
    """Nothing outside `paths` was created, changed or deleted."""

    paths: list[Glob]
    """Globs (*, **, {a,b}), or folders. With none, nothing may change. .git, __pycache__, .DS_Store
    and the caches of pytest, mypy and ruff are no change. Nor is what git ignored before the agent
    ran, unless git tracks it, the task names it, or it is deleted outside an installed package."""

    async def assess(self, context: Context) -> Ruling:
        if changes := describe_changes(context.evidence.files, self.protects):
            allowed = f"changes only to {listing(self.paths)}" if self.paths else "no change"
            return fails(f"expected {allowed}, but {changes}")
        return HOLDS

    def globs(self) -> list[str]:
        return self.paths

    def protects(self, name: str) -> bool:
        return not covered(name, self.paths)
