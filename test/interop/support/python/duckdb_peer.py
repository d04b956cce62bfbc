"""DuckDB with its Iceberg extension. Snippets see every name in this module."""

import sys
from importlib.resources import files

import duckdb
from canonical import rows
from snippets import serve

version = duckdb.__version__
database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
for extension in ("avro", "httpfs", "iceberg"):
    database.load_extension(str(files(f"duckdb_extension_{extension}") / f"extensions/v{version}/{extension}.duckdb_extension"))
database.execute("SET GLOBAL TimeZone = 'UTC'")


def sql(statement):
    with database.cursor() as cursor:
        return rows(cursor.execute(statement).fetch_arrow_table())


def query(location, text):
    quoted = location.replace("'", "''")
    return sql(text.replace("{table}", f"iceberg_scan('{quoted}')"))


serve(sys.argv[1], globals())
