// External tables, as Spark's own sources and as Hive's SerDes write and read them.
import { scratchFolder, sortRows, spark } from '../support/index.ts'

/** A second session in the same driver, with a Hive metastore of its own in memory. */
const HIVE_SQL = `
from pyspark.sql.classic.dataframe import DataFrame
if "hive" not in state:
    state["hive"] = jvm.org.apache.spark.sql.classic.SparkSession(spark._jsc.sc(), {
        "spark.sql.catalogImplementation": "hive",
        "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:external;create=true",
        "hive.exec.scratchdir": os.getcwd() + "/hive",
        "hive.exec.dynamic.partition.mode": "nonstrict",
        # Or Spark could not cast the name of the null partition.
        "spark.sql.ansi.enabled": "false",
        "spark.sql.hive.convertMetastoreOrc": "false",
        "spark.sql.hive.convertMetastoreParquet": "false",
    })
frame = DataFrame(state["hive"].sql(statement), spark)
return rows(frame.toArrow()) if frame.columns else []
`

const hiveSql = (statement) => spark.python(HIVE_SQL, { statement })

/** Each column is `[name, type, an expression of id]`. `storage` is `USING …`, or else Hive's `STORED AS …`. */
export async function externalTable(storage, { columns, partitions }) {
  const name = `external_${crypto.randomUUID().slice(0, 8)}`
  const folder = scratchFolder('external')
  const sql = storage.startsWith('USING') ? spark.sql : hiveSql
  const declared = (list) => list.map(([column, type]) => `${column} ${type}`).join(', ')
  const [own, folders] = [declared(columns), declared(partitions)]
  await sql(
    sql === hiveSql
      ? `CREATE EXTERNAL TABLE ${name} (${own}) PARTITIONED BY (${folders}) ${storage} LOCATION '${folder}'`
      : `CREATE TABLE ${name} (${own}) ${storage} PARTITIONED BY (${folders}) LOCATION '${folder}'`,
  )
  const values = [...columns, ...partitions].map(([, type, value]) => `CAST(${value} AS ${type})`).join(', ')
  return {
    folder,
    schema: `${own}, ${folders}`,
    folderSchema: folders,
    insert: (from, to) => sql(`INSERT INTO ${name} SELECT ${values} FROM range(${from}, ${to}, 1, 1)`),
    read: async (where = 'true') => sortRows(await sql(`SELECT * FROM ${name} WHERE ${where}`)),
  }
}
