"""Questions put to a fitted model: which is best, which levels differ, and how sure is that."""
