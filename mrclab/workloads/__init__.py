"""The kinds of traffic that an experiment can ask for, one class each."""
