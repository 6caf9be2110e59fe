"""Seeing a run: report.html, and the live view."""
