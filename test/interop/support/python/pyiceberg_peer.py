"""PyIceberg for the tests. Snippets see every name in this module."""

import sys

import boto3
import pyarrow as pa  # noqa: F401
import pyarrow.parquet as pq  # noqa: F401
from canonical import rows
from pyiceberg.catalog.dynamodb import DynamoDbCatalog
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import StaticTable  # noqa: F401
from snippets import serve


def read(table, where="true", columns=("*",), snapshot_id=None):
    snapshot_id = None if snapshot_id is None else int(snapshot_id)
    return rows(table.scan(row_filter=where, selected_fields=tuple(columns), snapshot_id=snapshot_id).to_arrow())


def dynamodb_catalog(endpoint, properties):
    return DynamoDbCatalog("dynamodb", client=boto3.client("dynamodb", endpoint_url=endpoint), **properties)


def sql_catalog(warehouse, properties):
    """A catalog to write through, since PyIceberg commits neither to DynamoDB nor to path-based tables."""
    catalog = SqlCatalog("sql", uri="sqlite:///catalog.db", warehouse=warehouse, **properties)
    catalog.create_namespace_if_not_exists("db")
    return catalog


serve(sys.argv[1], globals())
