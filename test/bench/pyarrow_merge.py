"""A bare merge of Parquet files: no Iceberg, no checksums, no verification. One thread, which costs the least CPU."""

import os
import sys

import pyarrow as pa
import pyarrow.parquet as pq

output, codec, level, row_group_bytes, *inputs = sys.argv[1:]

with pq.ParquetWriter(output, pq.ParquetFile(inputs[0]).schema_arrow, compression=codec, compression_level=int(level)) as writer:
    tables, size = [], 0
    for path in inputs:
        tables.append(pq.ParquetFile(path, pre_buffer=False).read(use_threads=False))
        size += os.path.getsize(path)
        if size >= int(row_group_bytes) or path == inputs[-1]:
            row_group = pa.concat_tables(tables)
            writer.write_table(row_group, row_group_size=row_group.num_rows)
            tables, size = [], 0
