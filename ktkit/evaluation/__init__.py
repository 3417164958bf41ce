"""Scoring models on answers that they have not seen."""
