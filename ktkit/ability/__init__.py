"""Ability and difficulty, adjusted for who answered what."""
