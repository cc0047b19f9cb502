"""The course: starting, checking and grading the labs. A lecturer's own checks and labs import these names."""

from mrclab.course.lesson import Lesson, Question, Work, Wrong, check

__all__ = ["Lesson", "Question", "Work", "Wrong", "check"]
