"""Showing results: as tables, in a terminal, as JSON and CSV, in charts and on a page. No fitting."""
