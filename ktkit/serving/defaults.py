"""The defaults of guidance, apart from its code so that `--help` need not import NumPy."""

# Mastery is mostly the chance of answering an item of unknown difficulty, which stays well below the 0.95 that is
# usual with BKT. On simulated students, higher thresholds call much of what they do know unmastered.
MASTERED_AT = 0.6
TOP_SKILLS = 3
