// PyIceberg with pyarrow: one process for the whole run, started by the first call.
import { installPyIceberg } from './install.ts'
import { credentials, offlineEnv, region } from './processes.ts'
import { pythonPeer, sortRows } from './python-peer.ts'

const python = pythonPeer('pyiceberg', async () => ({ python: await installPyIceberg() }))

/** PyIceberg's properties for an S3 endpoint. */
function s3Properties(endpoint = offlineEnv.AWS_ENDPOINT_URL) {
  return {
    's3.endpoint': endpoint,
    's3.region': region,
    's3.access-key-id': credentials.accessKeyId,
    's3.secret-access-key': credentials.secretAccessKey,
  }
}

const scanOf = ({ where, columns, snapshotId }) => ({ where, columns, snapshot_id: snapshotId })

export const pyiceberg = {
  python,
  s3Properties,

  /** Reads the sorted canonical rows of a metadata file, or of a path-based table's folder. */
  async read(location, { s3Endpoint, ...scan } = {}) {
    const args = { location, properties: s3Properties(s3Endpoint), scan: scanOf(scan) }
    return sortRows(await python('return read(StaticTable.from_metadata(location, properties), **scan)', args))
  },

  /** The same for `db.table`, found through PyIceberg's own DynamoDB catalog. */
  async readFromDynamoDb(table, { endpoint, s3Endpoint = endpoint, tableName = 'iceberg', ...scan }) {
    const args = {
      table,
      endpoint,
      properties: { 'table-name': tableName, ...s3Properties(s3Endpoint) },
      scan: scanOf(scan),
    }
    return sortRows(await python('return read(dynamodb_catalog(endpoint, properties).load_table(table), **scan)', args))
  },
}
