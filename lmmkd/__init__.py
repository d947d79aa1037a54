"""Linear mixed models for ratings: do groups differ, and what should a new user see?"""

__version__ = "0.1.0"
