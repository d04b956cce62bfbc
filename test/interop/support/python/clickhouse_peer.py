"""ClickHouse, through chdb. Snippets see every name in this module."""

import faulthandler
import os
import sys
import threading

import pyarrow as pa
from canonical import rows
from chdb.session import Session
from snippets import serve

store = os.path.abspath("store")
# ClickHouse opens local tables only below its current folder.
os.chdir(os.environ["TABLES_BELOW"])
session, turn = Session(store), threading.Lock()


def sql(statement):
    with turn:
        # ClickHouse can hang on a table. Ending the process fails the query, and the next one starts it again.
        faulthandler.dump_traceback_later(20, exit=True)
        try:
            result = session.query(statement, "ArrowStream")
        finally:
            faulthandler.cancel_dump_traceback_later()
        data = b"" if result is None else result.bytes()
    return rows(pa.ipc.open_stream(data).read_all()) if data else []


def quote(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def query(location, text):
    folder, name = location.removeprefix("file://").removeprefix("file:").rsplit("/metadata/", 1)
    source = f"icebergLocal({quote(folder + '/')}, SETTINGS iceberg_metadata_file_path = {quote('metadata/' + name)})"
    return sql(text.replace("{table}", source))


version = sql("SELECT version() AS v")[0]["v"]
sql("SET max_threads = 1, use_iceberg_metadata_files_cache = 0, output_format_arrow_compression_method = 'none'")
if sql("SELECT name FROM system.settings WHERE name = 'allow_experimental_insert_into_iceberg'"):
    sql("SET allow_experimental_insert_into_iceberg = 1")
serve(sys.argv[1], globals())
