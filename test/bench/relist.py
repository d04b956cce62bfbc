"""Lists a partitioned table's files, with their writer's metrics, in the unpartitioned path-based table <warehouse>/events."""

import shutil
import sys
from pathlib import Path

from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile
from pyiceberg.table import StaticTable
from pyiceberg.typedef import Record

KEPT = """content file_path file_format record_count file_size_in_bytes column_sizes value_counts null_value_counts
nan_value_counts lower_bounds upper_bounds split_offsets sort_order_id""".split()

metadata_file, warehouse, files, rows_per_file = sys.argv[1:]

source = StaticTable.from_metadata(metadata_file)
written = sorted((task.file for task in source.scan().plan_files()), key=lambda file: file.partition[0])
if [file.record_count for file in written] != [int(rows_per_file)] * int(files):
    sys.exit(f"The engine wrote {len(written)} files, and not {files} of {rows_per_file} rows each")

folder = Path(warehouse, "events")
catalog = SqlCatalog("sql", uri=f"sqlite:///{warehouse}/catalog.db")
catalog.create_namespace("db")
table = catalog.create_table("db.events", source.schema(), str(folder), properties=source.properties)
with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
    for file in written:
        unpartitioned = DataFile.from_args(partition=Record(), **{name: getattr(file, name) for name in KEPT})
        unpartitioned.spec_id = table.spec().spec_id
        append.append_data_file(unpartitioned)

shutil.copy(table.metadata_location, folder / "metadata/v1.metadata.json")
(folder / "metadata/version-hint.text").write_text("1")
