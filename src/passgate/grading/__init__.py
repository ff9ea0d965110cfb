"""Turn evidence into a grade."""

from passgate.grading.checks import CHECKS
from passgate.grading.grade import Grade, over_budget
from passgate.grading.grader import Grader, open_grader
from passgate.grading.judging import judge_warning

__all__ = ["CHECKS", "Grade", "Grader", "judge_warning", "open_grader", "over_budget"]
