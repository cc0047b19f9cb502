"""The course: starting, checking and grading the labs. A lecturer's own checks import these names."""

from mrclab.course.lesson import Work, Wrong, check

__all__ = ["Work", "Wrong", "check"]
