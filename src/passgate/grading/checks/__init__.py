"""The types of check, by the name that tasks give as `type`."""

from collections.abc import Mapping

from passgate.grading.check import Check
from passgate.grading.checks.assertion import Assertion
from passgate.grading.checks.command import CommandCheck
from passgate.grading.checks.contains import Contains
from passgate.grading.checks.equals import Equals
from passgate.grading.checks.file import FileCheck
from passgate.grading.checks.group import Group
from passgate.grading.checks.json_equals import JsonEquals
from passgate.grading.checks.json_schema import JsonSchema
from passgate.grading.checks.judge import Judged
from passgate.grading.checks.no_tools import NoTools
from passgate.grading.checks.number import Number
from passgate.grading.checks.only_changes import OnlyChanges
from passgate.grading.checks.order import Order
from passgate.grading.checks.python import Python
from passgate.grading.checks.regex import Regex
from passgate.grading.checks.skill_used import SkillUsed
from passgate.grading.checks.spends import Spends
from passgate.grading.checks.tool_called import ToolCalled
from passgate.grading.checks.tool_not_called import ToolNotCalled
from passgate.grading.checks.trajectory import Trajectory
from passgate.grading.checks.unchanged import Unchanged

CHECKS: Mapping[str, type[Check]] = {
    "equals": Equals,
    "contains": Contains,
    "regex": Regex,
    "number": Number,
    "json": JsonEquals,
    "json_schema": JsonSchema,
    "file": FileCheck,
    "command": CommandCheck,
    "judge": Judged,
    "python": Python,
    "assertion": Assertion,
    "group": Group,
    "spends": Spends,
    "tool_called": ToolCalled,
    "tool_not_called": ToolNotCalled,
    "skill_used": SkillUsed,
    "no_tools": NoTools,
    "trajectory": Trajectory,
    "order": Order,
    "unchanged": Unchanged,
    "only_changes": OnlyChanges,
}
