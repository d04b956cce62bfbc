"""A bare merge of Parquet files: no Iceberg, no checksums, no verification.

It streams on one thread, in row groups of pyarrow's default size. Larger ones would double its memory.
"""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ROW_GROUP_ROWS = 1024 * 1024

output, codec, level, input_list = sys.argv[1:]
inputs = Path(input_list).read_text().splitlines()
level = int(level) if level else None

with pq.ParquetWriter(output, pq.read_schema(inputs[0]), compression=codec, compression_level=level) as writer:
    tables, rows = [], 0
    for path in inputs:
        tables.append(pq.ParquetFile(path, pre_buffer=False).read(use_threads=False))
        rows += tables[-1].num_rows
        if rows >= ROW_GROUP_ROWS or path == inputs[-1]:
            writer.write_table(pa.concat_tables(tables), row_group_size=rows)
            tables, rows = [], 0
