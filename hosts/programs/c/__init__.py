"""The C libraries that unmodified programs use, and how they are built. verbs/objects.h is the place to start."""
