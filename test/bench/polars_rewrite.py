"""Compacts a table with Polars. It commits through a PyIceberg catalog, here one in SQLite."""

import sys

import polars as pl
from pyiceberg.catalog.sql import SqlCatalog

warehouse, metadata_file = sys.argv[1:]

catalog = SqlCatalog("lake", uri=f"sqlite:///{warehouse}/catalog.db")
catalog.create_namespace("db")
catalog.register_table("db.copy", metadata_file)
context = pl.SQLContext()
context.register_catalog("lake", catalog)
context.execute("CALL lake.system.rewrite_data_files(table => 'db.copy')", eager=True)
