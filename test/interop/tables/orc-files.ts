// ORC files that Iceberg did not write: as Hive and pyarrow write them.
import { spark } from '../support/index.ts'

/** Writes with ORC's own Java library, as Hive does. A cell is null, a number, text, or `{ millis, nanos }` for a timestamp. */
export function writeHiveOrc(path, type, rows) {
  const code = `
    orc = jvm.org.apache.orc
    schema = orc.TypeDescription.fromString(type)
    options = orc.OrcFile.writerOptions(spark._jsc.hadoopConfiguration()).setSchema(schema)
    writer, batch = orc.OrcFile.createWriter(jvm.org.apache.hadoop.fs.Path(path), options), schema.createRowBatch()
    def put(owner, name, value):
        owner.getClass().getField(name).set(owner, value)
    for index, vector in enumerate(batch.getClass().getField("cols").get(batch)):
        for row, cell in enumerate(each[index] for each in rows):
            if cell is None:
                put(vector, "noNulls", False)
                vector.getClass().getField("isNull").get(vector)[row] = True
            elif isinstance(cell, str):
                vector.setVal(row, cell.encode())
            elif isinstance(cell, dict):
                time = jvm.java.sql.Timestamp(cell["millis"])
                time.setNanos(cell["nanos"])
                vector.set(row, time)
            else:
                vector.getClass().getField("vector").get(vector)[row] = cell
    put(batch, "size", len(rows))
    writer.addRowBatch(batch)
    writer.close()`
  return spark.python(code, { path, type, rows })
}

/** Writes the rows of a Spark query with pyarrow. `options` are those of its `write_table`. */
export function writePyarrowOrc(path, query, options = {}) {
  const code = `
    import pyarrow.orc
    os.makedirs(os.path.dirname(path), exist_ok=True)
    pyarrow.orc.write_table(spark.sql(query).toArrow(), path, **options)`
  return spark.python(code, { path, query, options })
}

/** Reads the canonical rows of ORC and Parquet files with pyarrow. */
export function readWithPyarrow(paths) {
  const code = `
    import pyarrow.orc, pyarrow.parquet
    reader = lambda path: pyarrow.parquet.ParquetFile if path.endswith(".parquet") else pyarrow.orc.ORCFile
    return [row for path in paths for row in rows(reader(path)(path.removeprefix("file:")).read())]`
  return spark.python(code, { paths })
}
