/** Where the tables are. Each is the command's flag of the same name. */
export interface ConnectOptions {
  /**
   * `dynamodb[:TABLE]`, `glue[:ACCOUNT]`, `https://…`, `thrift://…`, `sqlite:FILE`, `postgres://…` or `mysql://…`.
   * Without it, a table's name is its location.
   */
  catalog?: string
  /** The writers' name for a SQL catalog, where the database holds several. */
  catalogName?: string
  /** The DynamoDB table of the writers' `DynamoDbLockManager`. */
  lockTable?: string
  /** An assertion that nothing else writes to the path-based tables on S3. */
  soleWriter?: boolean
  /** The URL of an S3-compatible store. */
  endpoint?: string
  pathStyle?: boolean
  region?: string
  /** Iceberg's `s3.sse.type`, for a bucket whose policy demands an encryption header: `s3`, `kms`, `dsse-kms` or `none`. */
  sseType?: string
  /** Iceberg's `s3.sse.key`: the ARN of the KMS key. */
  sseKey?: string
  /** A REST catalog's name for the warehouse. For DynamoDB, Glue and SQL, the folder below which new tables go. */
  warehouse?: string
  /** The secret in Secrets Manager that holds a REST catalog's token or credential, or a SQL catalog's password. */
  catalogSecret?: string
  oauth2ServerUri?: string
  oauth2Scope?: string
  /** The service for which to sign a REST catalog's requests. */
  sigv4?: string
  /** Headers for every request to a REST catalog, each as `name=value`. */
  catalogHeader?: string[]
  /** False reaches the files with your own credentials, not a REST catalog's. */
  vendedCredentials?: boolean
  /** The URL of a remote signer at another origin than the catalog's, which may be given the catalog's credentials. */
  trustedSigner?: string
  /** The web addresses of HDFS's NameNodes, as `[NAMESERVICE=]URL,URL`, where `HADOOP_CONF_DIR` does not give them. */
  namenode?: string | string[]
  hiveUser?: string
  /** False where the writers have `iceberg.engine.hive.lock-enabled=false`. */
  hiveLock?: boolean
}
