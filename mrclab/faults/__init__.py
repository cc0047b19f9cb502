"""The kinds of fault that an experiment can ask for, one class each."""
