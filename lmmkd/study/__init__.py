"""Chen et al.'s analysis from end to end: which model, what it finds, scans, and configured runs."""
