"""Chen et al.'s analysis from end to end: the models, their findings, scans and runs."""
