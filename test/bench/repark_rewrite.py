"""Compacts a table with repark, through its in-memory catalog. The commit writes a metadata file."""

import sys

from repark import ReparkSession

warehouse, metadata_file = sys.argv[1:]

session = ReparkSession.builder.getOrCreate()
session.register_memory_catalog("lake", warehouse)
session.sql("CREATE NAMESPACE lake.db").collect()
session.sql(f"CALL lake.system.register_table(table => 'db.copy', metadata_file => '{metadata_file}')").collect()
session.sql("CALL lake.system.rewrite_data_files(table => 'db.copy')").collect()
