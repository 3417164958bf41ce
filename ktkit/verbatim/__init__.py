"""Scoring free-text answers against a rubric, labelled texts, or both."""
