"""Predicting for live students, from a state that is saved between runs."""
