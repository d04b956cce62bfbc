"""Writes Spark's events again from Python, and leaves them as the path-based table <warehouse>/events."""

import shutil
import sys
import uuid
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io.pyarrow import _dataframe_to_data_files

LOW_CARDINALITY = ["event_type", "country", "user_agent", "score"]

writer, warehouse, files, rows_per_file, source_list = sys.argv[1:]
files, rows_per_file = int(files), int(rows_per_file)

# Each source holds a run of event ids, and a whole number of parts.
sources = Path(source_list).read_text().splitlines()
sources.sort(key=lambda path: pq.read_metadata(path).row_group(0).column(0).statistics.min)
tables = (pq.ParquetFile(path).read(use_threads=False) for path in sources)
slices = (each.slice(start, rows_per_file) for each in tables for start in range(0, len(each), rows_per_file))
parts = islice(slices, files)

folder = Path(warehouse, "events")
catalog = SqlCatalog("sql", uri=f"sqlite:///{warehouse}/catalog.db")
catalog.create_namespace("db")
schema = pa.schema((field.name, field.type) for field in pq.read_schema(sources[0]))
properties = {"write.parquet.compression-codec": "zstd"} if writer == "pyarrow" else {}
table = catalog.create_table("db.events", schema, str(folder), properties=properties)

if writer == "pyarrow":
    (folder / "data").mkdir()
    paths = [f"{folder}/data/{i:05}.parquet" for i in range(files)]
    for part, path in zip(parts, paths, strict=True):
        pq.write_table(
            part,
            path,
            compression="zstd",
            compression_level=3,
            use_dictionary=LOW_CARDINALITY,
            write_page_checksum=True,
            store_decimal_as_integer=True,
        )
    table.add_files(paths, check_duplicate_files=False)
else:
    # What `append` does, without a commit for each file.
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        for part in parts:
            for file in _dataframe_to_data_files(table.metadata, part, table.io, uuid.uuid4()):
                append.append_data_file(file)

shutil.copy(table.metadata_location, folder / "metadata/v1.metadata.json")
(folder / "metadata/version-hint.text").write_text("1")
