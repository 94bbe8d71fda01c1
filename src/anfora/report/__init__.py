"""Reports on what the compiler did with a function."""

from anfora.report.report import Report, explain

__all__ = ["Report", "explain"]
