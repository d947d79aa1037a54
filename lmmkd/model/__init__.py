"""From a formula and a table to a fitted model: cells, their coding, the fit and its result."""
