"""Showing results: in a terminal, as JSON and CSV, in charts and on a page."""
