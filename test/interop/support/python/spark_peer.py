"""A small Spark driver with Iceberg Java. Snippets see every name in this module."""

import json
import os
import sys

from canonical import integer, rows
from pyspark.sql import SparkSession
from snippets import serve

SETTINGS = {
    "spark.master": "local[2]",
    "spark.app.name": "firn-tests",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.driver.extraClassPath": os.environ["ICEBERG_CLASSPATH"],
    # Tests are many short queries: the optimizing compiler and a concurrent collector cost more than they save.
    "spark.driver.extraJavaOptions": f"-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC -Djava.io.tmpdir={os.getcwd()}",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.catalogImplementation": "in-memory",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
    "spark.hadoop.fs.s3a.endpoint": os.environ["AWS_ENDPOINT_URL"],
    "spark.hadoop.fs.s3a.endpoint.region": os.environ["AWS_REGION"],
    "spark.hadoop.fs.s3a.path.style.access": "true",
    "spark.hadoop.fs.s3a.aws.credentials.provider": "software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider",
    "spark.hadoop.fs.s3a.fast.upload.buffer": "array",
    "spark.hadoop.hadoop.tmp.dir": os.getcwd(),
}

spark = SparkSession.builder.config(map=SETTINGS).getOrCreate()
jvm = spark._jvm
iceberg = jvm.org.apache.iceberg


def add_catalog(name, properties):
    spark.conf.set(f"spark.sql.catalog.{name}", "org.apache.iceberg.spark.SparkCatalog")
    # A cached table would hide firn's commits.
    for key, value in {"cache-enabled": "false", **properties}.items():
        spark.conf.set(f"spark.sql.catalog.{name}.{key}", value)


def point_s3a_at(location, endpoint):
    path, conf = jvm.org.apache.hadoop.fs.Path(location), spark._jsc.hadoopConfiguration()
    conf.set(f"fs.s3a.bucket.{path.toUri().getHost()}.endpoint", endpoint)
    # Hadoop caches one file system for each bucket name, which an earlier test may have used on another server.
    path.getFileSystem(conf).close()


def sql(statement):
    frame = spark.sql(statement)
    return rows(frame.toArrow()) if frame.columns else []


def read(table, where, columns, options):
    return rows(spark.read.options(**options).table(table).where(where).selectExpr(*columns).toArrow())


def load_table(name):
    """The org.apache.iceberg.Table behind `catalog.db.table`."""
    return iceberg.spark.Spark3Util.loadIcebergTable(spark._jsparkSession, name)


def load_catalog(name):
    """The org.apache.iceberg.catalog.Catalog behind a Spark catalog."""
    return iceberg.spark.Spark3Util.loadIcebergCatalog(spark._jsparkSession, name)


def live_files(table):
    """Each live file in the JSON of Iceberg's REST protocol, with its sequence numbers and with maps as objects."""
    snapshot = table.currentSnapshot()
    if snapshot is None:
        return []
    io, specs, files = table.io(), table.specs(), []
    readers = [iceberg.ManifestFiles.read(m, io, specs) for m in snapshot.dataManifests(io)]
    readers += [iceberg.ManifestFiles.readDeleteManifest(m, io, specs) for m in snapshot.deleteManifests(io)]
    for reader in readers:
        files += [describe_file(file, specs[file.specId()]) for file in reader.iterator()]
        reader.close()
    return sorted(files, key=lambda file: (file["file-path"], file.get("content-offset", 0)))


def describe_file(file, spec):
    text = iceberg.ContentFileParser.toJson(file, spec)
    described = json.loads(text, parse_int=lambda digits: integer(int(digits)), parse_float=str)
    for key, value in described.items():
        if isinstance(value, dict) and "keys" in value:
            described[key] = dict(sorted(zip(value["keys"], value["values"])))
    described["data-sequence-number"] = file.dataSequenceNumber()
    described["file-sequence-number"] = file.fileSequenceNumber()
    return described


def activate_session():
    """Iceberg's Java API finds its catalogs through the thread's active session."""
    jvm.org.apache.spark.sql.classic.SparkSession.setActiveSession(spark._jsparkSession)


serve(sys.argv[1], globals(), activate_session)
