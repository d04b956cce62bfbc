// The flags that say where a table is.
import type { Command } from 'commander'
import type { Retype } from '../library/catalog-advice.ts'
import type { ConnectOptions } from '../library/connect-options.ts'
import { CATALOGS } from '../library/open.ts'

export type ConnectionFlags = ConnectOptions

export const TABLE_HELP = 'the folder, s3:// or hdfs:// location of a path-based table, or db.table with --catalog'

/** Lets an error print the command that was meant, unless that command names other folders too. */
function retypeFor(command: Command): Retype {
  return (folder, table) => {
    const typed = process.argv.slice(2)
    const takesMany = command.registeredArguments[0]?.variadic && command.args.length > 1
    if (takesMany || typed.filter((arg) => arg === folder).length !== 1) return undefined
    return typed.map((arg) => (arg === folder ? table : arg))
  }
}

export function withConnectionFlags(command: Command): Command {
  const collect = (value: string, earlier: string[] = []) => [...earlier, value]
  return command
    .setOptionValue('retype', retypeFor(command))
    .optionsGroup('Where the table is:')
    .option('--catalog <catalog>', CATALOGS)
    .option('--catalog-secret <name>', "the secret in Secrets Manager with a REST or SQL catalog's token or password")
    .option('--lock-table <name>', "the DynamoDB table of the writers' DynamoDbLockManager")
    .option('--sole-writer', 'assert that nothing else writes to this path-based table on S3')
    .option('--endpoint <url>', 'of an S3-compatible store')
    .option('--path-style', 'put the bucket in the path of each request, not in the host name')
    .option('--region <region>', 'the AWS region, where not the one of your AWS settings')
    .option('--sse-type <type>', 'the encryption that writes ask S3 for: s3, kms, dsse-kms or none')
    .option('--sse-key <arn>', 'the KMS key for --sse-type kms or dsse-kms')
    .optionsGroup('HDFS (sign in with HADOOP_USER_NAME, or a token in FIRN_HDFS_TOKEN or HADOOP_TOKEN_FILE_LOCATION):')
    .option('--namenode <[name=]url,url>', 'the NameNodes or HttpFS, where not those of HADOOP_CONF_DIR', collect)
    .optionsGroup('A REST catalog (sign in with FIRN_CATALOG_TOKEN, or FIRN_CATALOG_CREDENTIAL=id:secret):')
    .option('--warehouse <name>', "the catalog's name for the warehouse; in other catalogs, the folder for new tables")
    .option('--oauth2-server-uri <url>', "the token endpoint, where not the catalog's own")
    .option('--oauth2-scope <scope>', 'where not "catalog"')
    .option('--sigv4 <service>', 'sign with your AWS credentials, for glue, s3tables or execute-api')
    .option('--catalog-header <name=value>', 'a header for every request; can be repeated', collect)
    .option('--no-vended-credentials', "reach the files with your own credentials, not the catalog's")
    .option('--trusted-signer <url>', "a remote signer at another address that may be given the catalog's credentials")
    .optionsGroup('A SQL catalog (sign in with the URI, or with FIRN_CATALOG_CREDENTIAL=user:password):')
    .option('--catalog-name <name>', "the writers' name for the catalog, where the database holds several")
    .optionsGroup('A Hive metastore:')
    .option('--hive-user <name>', 'where not HADOOP_USER_NAME, or "firn"')
    .option('--no-hive-lock', 'the writers have iceberg.engine.hive.lock-enabled=false')
}
