"""A Parquet file, whoever wrote it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from ktkit.artifacts.sources import Source
from ktkit.artifacts.tables import open_parquet, parquet_provenance, parse_parquet
from ktkit.data.compact import IDS, compact_skills
from ktkit.ingest.tables.dictionary_column import JOINER
from ktkit.ingest.tables.reader import BLOCK_ROWS, Block, TableReader


class ParquetReader(TableReader):
    source: Source

    def __init__(self, source: Source) -> None:
        self.source, self.name, self.provenance = source, source.name, parquet_provenance(source)
        with open_parquet(source) as file:
            self.columns = file.schema_arrow.names

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        first, names = 1, [self.columns[place] for place in wanted]
        with open_parquet(self.source) as file:
            for batch in file.iter_batches(BLOCK_ROWS, columns=names, use_threads=False):
                yield first + np.arange(len(batch)), [batch[name] for name in names]
                first += len(batch)

    def frame(self) -> pd.DataFrame:
        return parse_parquet(self.source)

    def compact_answers(self) -> pd.DataFrame:
        """An answer table, whose ids and skills are never all in memory as text."""
        coded = [name for name in (*IDS, "skills") if name in self.columns]
        table = parse_parquet(self.source, [name for name in self.columns if name not in coded])
        for name in sorted(coded, key=self.columns.index):
            cells = self.read([self.columns.index(name)])[1][0]
            codes, names = pd.factorize(cells.values.astype("str"), sort=True, use_na_sentinel=name != "skills")
            codes = cells.spread(codes.astype(np.int32))
            if name == "skills":
                column = compact_skills([text.split(JOINER) if text else [] for text in names.fillna("")], codes)
            else:
                column = pd.Categorical.from_codes(codes, names)
            table.insert(self.columns.index(name), name, column)
        pa.default_memory_pool().release_unused()
        return table
