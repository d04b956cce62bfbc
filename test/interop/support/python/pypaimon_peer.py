"""pypaimon for the tests. Every table is db.t of its warehouse, and a row is the text "id,day,value"."""

import sys

import pyarrow as pa
from pypaimon import CatalogFactory, Schema
from snippets import serve

COLUMNS = pa.schema([pa.field("id", pa.int64(), False), pa.field("day", pa.string(), False), ("value", pa.string())])


def create(properties, options):
    catalog = CatalogFactory.create(properties)
    catalog.create_database("db", True)
    schema = Schema.from_pyarrow_schema(COLUMNS, ["day"], ["id", "day"], {"bucket": "1", **options})
    catalog.create_table("db.t", schema, False)


def load(properties):
    return CatalogFactory.create(properties).get_table("db.t")


def write(table, rows):
    cells = [row.split(",") for row in rows]
    builder = table.new_batch_write_builder()
    writer, commit = builder.new_write(), builder.new_commit()
    writer.write_arrow(pa.Table.from_pylist([dict(id=int(i), day=d, value=v) for i, d, v in cells], COLUMNS))
    commit.commit(writer.prepare_commit())
    writer.close()
    commit.close()


def read(table, tag):
    builder = (table.copy({"scan.tag-name": tag}) if tag else table).new_read_builder()
    rows = builder.new_read().to_arrow(builder.new_scan().plan().splits()).to_pylist()
    return sorted(",".join(str(cell) for cell in row.values()) for row in rows)


serve(sys.argv[1], globals())
