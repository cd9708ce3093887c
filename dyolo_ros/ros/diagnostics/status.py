"""The result of a health check, for /diagnostics and `dyolo doctor`."""

from enum import IntEnum
from typing import NamedTuple


class Severity(IntEnum):
    """The values of diagnostic_msgs/DiagnosticStatus.level."""

    OK = 0
    WARN = 1
    ERROR = 2


class HealthStatus(NamedTuple):
    severity: Severity
    message: str
