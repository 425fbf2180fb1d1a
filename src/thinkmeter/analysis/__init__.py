"""Reading call logs: where the money went, and what drifted. Needs the `report` extra."""

from thinkmeter.analysis.comparing import Comparison, compare
from thinkmeter.analysis.reporting import Report, report

__all__ = ["Comparison", "Report", "compare", "report"]
