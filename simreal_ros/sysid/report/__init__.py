"""Results of identification as people read them: in words, as a plot, and as an HTML report."""

from simreal_ros.sysid.report.wording import format_error, format_errors, format_fraction

__all__ = ["format_error", "format_errors", "format_fraction"]
