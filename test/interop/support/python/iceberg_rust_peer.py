"""iceberg-rust, as a table provider of DataFusion. Snippets see every name in this module."""

import sys
from importlib import metadata

import pyarrow as pa
from canonical import rows
from datafusion import SessionConfig, SessionContext
from pyiceberg_core.datafusion import IcebergDataFusionTable
from snippets import serve

version = metadata.version("pyiceberg-core")


def without_labels(batch):
    """A UUID is 16 bytes to iceberg-rust, but the batches of a file that pyarrow wrote keep Arrow's label for it."""
    return pa.table([getattr(column, "storage", column) for column in batch.columns], batch.schema.names)


def query(location, text):
    location = f"file://{location}" if location.startswith("/") else location
    context = SessionContext(SessionConfig().with_target_partitions(1))
    context.register_table("t", IcebergDataFusionTable(identifier=["db", "t"], metadata_location=location, file_io_properties={}))
    return [row for batch in context.sql(text.replace("{table}", "t")).collect() for row in rows(without_labels(batch))]


serve(sys.argv[1], globals())
