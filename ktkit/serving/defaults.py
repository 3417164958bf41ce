"""The defaults of guidance, apart from its code so that `--help` need not import NumPy."""

# Mastery is mostly the chance of a right answer, which slips keep far below the 0.95 that is usual with BKT.
MASTERED_AT = 0.7
TOP_SKILLS = 3
