"""Estimators and the training loop that models, abilities and graphs share."""
