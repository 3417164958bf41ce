"""Reading the cells of one column as names, numbers or outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ktkit.artifacts.delimited import plain_name
from ktkit.errors import InputError

BLANKS = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "\\n"]
RIGHT = ["true", "t", "yes", "y", "correct", "right", "pass", "vrai", "wahr"]
WRONG = ["false", "f", "no", "n", "incorrect", "wrong", "fail", "faux", "falsch"]
NUMBER = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[+-]?[0-9]+)?"


@dataclass(frozen=True)
class Column:
    """A column of a user's table, indexed by row number."""

    source: str
    cells: pd.Series

    def refuse(self, bad: pd.Series, cause: str) -> None:
        """Raise an error about the first row for which `bad` is true, if there is one."""
        if bad.any():
            row = bad.idxmax()
            cell = self.text()[row]
            others = f" ({bad.sum():,} rows in all)" if bad.sum() > 1 else ""
            subject = repr(cell[:60]) if cell else "a blank"
            raise InputError(f"{self.source}, row {row}, column '{self.cells.name}'{others}: {subject} {cause}")

    def text(self) -> pd.Series:
        """The cells as typed, with "" for a blank. A whole number stored as a float loses its `.0`."""
        if isinstance(self.cells.dtype, pd.StringDtype):
            text = self.cells
        elif self.cells.dtype.kind in "iuf":
            text = pc.cast(pa.array(self.cells.convert_dtypes()), pa.string()).to_pandas()
            text.index = self.cells.index
        else:
            text = self.cells.astype("str")
        return text.fillna("").str.strip()

    def words(self) -> pd.Series:
        """Lower-case text in which every way to write "no value" is missing."""
        words = self.text().str.lower()
        return words.mask(words.isin(BLANKS))

    def names(self) -> pd.Series:
        names = self.text()
        self.refuse(names == "", "is not an id. Fill it in or remove the row.")
        return names

    def skill_names(self) -> pd.Series:
        """In the Unicode form that a log's skills are given."""
        return self.names().str.normalize("NFC")

    def flags(self) -> pd.Series:
        words = self.words()
        self.refuse(~words.isin([*RIGHT, *WRONG, "0", "1"]), "is neither true nor false.")
        return words.isin([*RIGHT, "1"])

    def numbers(self, mend: str = "Mend the cell or leave it blank.") -> pd.Series:
        return self._to_numbers(self.words(), f"is not a number. {mend}")

    def _to_numbers(self, words: pd.Series, cause: str) -> pd.Series:
        self.refuse(words.notna() & ~words.str.fullmatch(NUMBER), cause)
        if (has_comma := words.str.contains(",", regex=False)).any():
            # One cell that cannot be a thousands separator settles it for the column.
            thousands = words.str.fullmatch(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
            if thousands.equals(has_comma):
                self.refuse(thousands, "could hold a decimal comma or a thousands comma. Write it without.")
            words = words.str.replace(",", ".", regex=False)
        numbers = pd.Series(pa.array(words).cast(pa.float64()).to_numpy(False), index=words.index)
        self.refuse(np.isinf(numbers), cause)
        return numbers

    def scores(self) -> pd.Series:
        """Outcomes as numbers: a word is 0 or 1, and a percentage is a share."""
        words = self.words()
        words = words.mask(words.isin(RIGHT), "1").mask(words.isin(WRONG), "0")
        cause = "is not an outcome. Use 1 and 0, true and false, a score or a blank, or set --correct."
        percent = words.str.endswith("%")
        return self._to_numbers(words.str.rstrip("% "), cause) / np.where(percent, 100, 1)


def named_columns(
    table: pd.DataFrame, source: str, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, Column]:
    """The columns with these names, whatever their case and spacing."""
    columns = {}
    for name in (*required, *optional):
        found = [column for column in table.columns if plain_name(str(column)) == plain_name(name)]
        if len(found) == 1:
            columns[name] = Column(source, table[found[0]])
        elif found or name in required:
            raise InputError(f"{source} needs one column named '{name}', and has {len(found)}.")
    return columns
