"""This module shows what a plan would do, for a dry run."""

from codekeeper.core.changes.differences import Difference, as_preview
from codekeeper.core.changes.kinds import Subject, subject_of
from codekeeper.core.changes.plan import Plan


def preview(plan: Plan) -> str:
    """Describe what a plan would do. The result is empty if it would change nothing."""
    differences: dict[Subject, Difference] = {}
    for step in plan.steps:
        subject = subject_of(step.record)
        first = differences.get(subject, step)
        differences[subject] = Difference(first.before, step.after)
    with_a_state = [each for each in differences.values() if each.before or each.after]
    return as_preview(with_a_state, lambda version: plan.text(version).text)
