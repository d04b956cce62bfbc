// The AWS emulators. Each start gives a new, empty server on a free loopback port.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb'
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3'
import { installMinio, installMiniStack } from './install.ts'
import { credentials, freePort, offlineEnv, region, startProcess } from './processes.ts'

const answers = (url) =>
  fetch(url).then(
    (response) => response.ok,
    () => false,
  )

function service(server, endpoint) {
  const clientConfig = { endpoint, region, credentials, forcePathStyle: true }
  const s3 = new S3Client(clientConfig)
  return {
    ...server,
    endpoint,
    clientConfig,
    env: { ...offlineEnv, AWS_ENDPOINT_URL: endpoint },
    s3,
    createBucket: (name) => s3.send(new CreateBucketCommand({ Bucket: name })),
  }
}

export async function startMinio() {
  const minio = await installMinio()
  const address = `127.0.0.1:${await freePort()}`
  const args = ['server', 'data', '--quiet', '--address', address, '--certs-dir', 'certs']
  const server = await startProcess('minio', minio, args, {
    env: {
      MINIO_ROOT_USER: credentials.accessKeyId,
      MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
      MINIO_UPDATE: 'off',
      MINIO_BROWSER: 'off',
      MINIO_CALLHOME_ENABLE: 'off',
    },
    isReady: () => answers(`http://${address}/minio/health/cluster`),
  })
  return service(server, `http://${address}`)
}

/** `env` adds to MiniStack's own environment. */
export async function startMiniStack(env = {}) {
  const python = await installMiniStack()
  const port = await freePort()
  const endpoint = `http://127.0.0.1:${port}`
  const server = await startProcess('ministack', python, ['-m', 'ministack'], {
    env: {
      GATEWAY_PORT: String(port),
      BIND_HOST: '127.0.0.1',
      MINISTACK_HOST: '127.0.0.1',
      SFTP_ENABLED: '0',
      IOT_MTLS_ENABLED: '0',
      AWS_ENDPOINT_URL: endpoint,
      ...env,
    },
    isReady: () => answers(`${endpoint}/_ministack/health`),
  })
  const ministack = service(server, endpoint)
  return { ...ministack, dynamodb: new DynamoDBClient(ministack.clientConfig) }
}
