"""Notebooks and Markdown as HTML files that fetch nothing. nbconvert's pages load their scripts from the internet."""

from .answers import leave_out_answers
from .decks import faults_of, read_deck
from .site import Site

__all__ = ["Site", "faults_of", "leave_out_answers", "read_deck"]
