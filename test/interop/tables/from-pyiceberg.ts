// A PyIceberg-written table with every v2 type, time included: all dictionaries, no checksums, no NaN counts.
import { pyiceberg } from '../support/index.ts'

const WRITE = `
  import uuid
  from decimal import Decimal

  def column(kind, value, edges=()):
      edge_at = {3 + 23 * index: edge for index, edge in enumerate(edges)}
      return kind, lambda i: edge_at[i] if i in edge_at else None if i % 11 == 5 else value(i)

  floats = [float("nan"), -0.0, 0.0, float("inf")]
  point = pa.struct([("x", pa.float64()), ("tags", pa.list_(pa.string()))])
  columns = {
      "id": (pa.int64(), lambda i: i),
      "flag": column(pa.bool_(), lambda i: i % 3 == 0),
      "small": column(pa.int32(), lambda i: i % 10 - 5, [-2**31, 2**31 - 1]),
      "single": column(pa.float32(), lambda i: i / 7, floats),
      "wide": column(pa.float64(), lambda i: i * 1.1 - 50, floats),
      "dec9": column(pa.decimal128(9, 2), lambda i: Decimal(i * 125 - 4000) / 100, [Decimal("-9999999.99")]),
      "dec38": column(pa.decimal128(38, 10), lambda i: Decimal(i) * 10**15, [Decimal("-" + "9" * 28 + "." + "9" * 10)]),
      "day": column(pa.date32(), lambda i: 20000 + i % 30, [-1, 2932896]),
      "time": column(pa.time64("us"), lambda i: i * 1000003, [0, 86399999999]),
      "ts": column(pa.timestamp("us", "UTC"), lambda i: 1767225600000000 + i * 1000003, [-1, 253402300799999999]),
      "ts_local": column(pa.timestamp("us"), lambda i: i * 999983 - 50000000),
      "kind": column(pa.string(), lambda i: f"kind-{i * i % 7}"),
      "text": column(pa.string(), lambda i: f"row {i}", ["", "🧊" * 40, "\\ufffd" * 20]),
      "bytes": column(pa.binary(), lambda i: bytes([i % 256]) * (i % 5), [b"\\xff" * 24]),
      "fixed": column(pa.binary(4), lambda i: (i * 2654435761 % 2**32).to_bytes(4, "big")),
      "uid": column(pa.uuid(), lambda i: uuid.uuid5(uuid.NAMESPACE_OID, str(i)).bytes),
      "points": column(pa.list_(point), lambda i: [None, {"x": i / 2, "tags": ["a", None]}, {"x": None, "tags": []}][: i % 4]),
      "labels": column(pa.map_(pa.string(), pa.int64()), lambda i: [("a", i), ("b", None)][: i % 3]),
  }
  for name in without:
      del columns[name]
  schema = pa.schema([pa.field(name, kind, nullable=name != "id") for name, (kind, _) in columns.items()])
  table = sql_catalog(location, io).create_table(f"db.t{uuid.uuid4().hex}", schema, location=location)
  start = 0
  for size in sizes:
      ids = range(start, start + size)
      table.append(pa.table([pa.array(map(value, ids), kind) for kind, value in columns.values()], schema=schema))
      start += size
  return table.metadata_location`

/** Commits one file for each of `sizes`, and returns the metadata location. Spark can read it only `without` time. */
export function writeWithPyIceberg(location, { sizes, s3Endpoint, without = [] }) {
  return pyiceberg.python(WRITE, { location, sizes, without, io: pyiceberg.s3Properties(s3Endpoint) })
}
