"""The matrix's steps and queries for PyIceberg, which has no SQL."""

import datetime as dt
import decimal
import uuid

import pyarrow as pa
import pyarrow.compute as pc
from canonical import rows
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.expressions import In
from pyiceberg.table import StaticTable
from pyiceberg.transforms import parse_transform
from pyiceberg.types import DoubleType, LongType, StringType

# Each type's Arrow type, and how to make its value from the matrix's.
TYPES = {
    "boolean": (pa.bool_(), bool),
    "int": (pa.int32(), int),
    "long": (pa.int64(), int),
    "float": (pa.float32(), float),
    "double": (pa.float64(), float),
    "decimal(9,2)": (pa.decimal128(9, 2), decimal.Decimal),
    "decimal(38,10)": (pa.decimal128(38, 10), decimal.Decimal),
    "date": (pa.date32(), dt.date.fromisoformat),
    "time": (pa.time64("us"), dt.time.fromisoformat),
    "timestamp": (pa.timestamp("us"), dt.datetime.fromisoformat),
    "timestamptz": (pa.timestamp("us", "UTC"), dt.datetime.fromisoformat),
    "string": (pa.string(), str),
    "binary": (pa.binary(), bytes.fromhex),
    "fixed": (pa.binary(4), bytes.fromhex),
    "uuid": (pa.uuid(), lambda text: uuid.UUID(text).bytes),
    "list": (pa.list_(pa.int32()), list),
    "map": (pa.map_(pa.string(), pa.int32()), lambda pair: [tuple(pair)]),
    "struct": (pa.struct({"a": pa.int32(), "b": pa.string()}), tuple),
}
ICEBERG_TYPES = {"long": LongType(), "double": DoubleType(), "string": StringType()}


def arrow(columns, values):
    def array(name, kind, convert):
        return pa.array([None if row[name] is None else convert(row[name]) for row in values], kind)

    return pa.table({column["name"]: array(column["name"], *TYPES[column["type"]]) for column in columns})


def add_fields(update, partition):
    for field in partition:
        width = f"[{field['width']}]" if "width" in field else ""
        update.add_field(field["source"], parse_transform(field["transform"] + width))


def write(endpoint, name, step, columns, values):
    catalog = RestCatalog("rest", uri=endpoint)
    if step["action"] == "create":
        properties = {"write.parquet.compression-codec": step["codec"]} if "codec" in step else {}
        with catalog.create_table_transaction(name, arrow(step["columns"], []).schema, properties=properties) as creation:
            with creation.update_spec() as update:
                add_fields(update, step["partition"])
        return
    table = catalog.load_table(name)
    match step["action"]:
        case "insert":
            table.append(arrow(columns, values))
        case "delete":
            table.delete(In("id", step["ids"]))
        case "repartition":
            with table.update_spec() as update:
                for field in table.spec().fields:
                    update.remove_field(field.name)
                add_fields(update, step["partition"])
        case "add-column":
            table.update_schema().add_column(step["column"]["name"], ICEBERG_TYPES[step["column"]["type"]]).commit()
        case "drop-column":
            table.update_schema().delete_column(step["name"]).commit()
        case "rename-column":
            table.update_schema().rename_column(step["name"], step["to"]).commit()
        case "widen":
            table.update_schema().update_column(step["name"], ICEBERG_TYPES[step["type"]]).commit()


def select(location, where, count, extremes):
    scan = StaticTable.from_metadata(location).scan(row_filter=where, selected_fields=tuple(extremes or "*"))
    if count:
        return [{"n": scan.count()}]
    found = scan.to_arrow()
    if extremes:
        found = pa.table({f"{end}_{name}": [pc.min_max(found[name])[end]] for name in extremes for end in ("min", "max")})
    return rows(found)
