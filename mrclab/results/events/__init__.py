"""What a run logs: one class for each kind of event. docs/files.md describes the file."""

from mrclab.results.events.base import *  # noqa: F403
from mrclab.results.events.of_hosts import *  # noqa: F403
from mrclab.results.events.of_switches import *  # noqa: F403
from mrclab.results.events.of_the_lab import *  # noqa: F403
from mrclab.results.events.of_the_model import *  # noqa: F403
