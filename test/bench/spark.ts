// The interop suite's Spark is tuned for short queries. As a rival it gets its optimizations back.
import { basename, dirname } from 'node:path'
import { spark } from '../interop/support/index.ts'

export { spark }

// The JVM reads this after its command line.
process.env._JAVA_OPTIONS = '-XX:TieredStopAtLevel=4'

/** `table` is a folder `<warehouse>/db/<name>`. */
export async function sparkNameOf(table) {
  return `${(await spark.hadoopCatalog({ warehouse: dirname(dirname(table)) })).name}.db.${basename(table)}`
}

/** Measures the whole JVM's resource usage during one Python statement. */
export function measureInSpark(statement, args) {
  const code = `
import time
spark.conf.set("spark.sql.codegen.wholeStage", "true")
cpu = lambda: jvm.java.lang.ProcessHandle.current().info().totalCpuDuration().get().toMillis() / 1000
before, start = cpu(), time.perf_counter()
${statement}
return {"cpuSeconds": cpu() - before, "wallSeconds": time.perf_counter() - start}`
  return spark.python(code, args)
}

/** Measures the CPU time of reading every column. */
export async function sparkScanSeconds(table) {
  const scan = 'spark.table(name).write.format("noop").mode("append").save()'
  return (await measureInSpark(scan, { name: await sparkNameOf(table) })).cpuSeconds
}
