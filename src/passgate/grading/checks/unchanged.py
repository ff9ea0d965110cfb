"""`type: unchanged`"""

from pydantic import Field

from passgate.grading.changes import Glob, covered, describe_changes
from passgate.grading.check import HOLDS, Check, Context, Ruling, fails
from passgate.grading.quoting import listing


class Unchanged(Check):
    """The files at `paths` have the bytes that they had after `prepare`."""

    paths: list[Glob] = Field(min_length=1)
    """Globs (*, **, {a,b}), or folders. A file that git ignores counts once it is named here, so
    node_modules/vitest guards an installed test runner."""

    async def assess(self, context: Context) -> Ruling:
        if changes := describe_changes(context.evidence.files, self.protects):
            return fails(f"expected no change to {listing(self.paths)}, but {changes}")
        return HOLDS

    def globs(self) -> list[str]:
        return self.paths

    def protects(self, name: str) -> bool:
        return covered(name, self.paths)
