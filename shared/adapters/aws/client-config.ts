export interface Connection {
  endpoint?: string
  region?: string
}

/** Well above the reads that a rewrite has in flight, and well below Lambda's 1,024 descriptors. */
const MAX_SOCKETS = 256

/** Returns the settings that all of our SDK clients share. By default the SDK waits for a silent server for ever. */
export function clientConfig({ endpoint, region }: Connection, idleTimeoutMs: number) {
  // The SDK's version is locked, so its notice about Node versions that later ones drop is not the user's concern.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true'
  const agent = { keepAlive: true, maxSockets: MAX_SOCKETS }
  return {
    endpoint,
    region,
    maxAttempts: 5,
    requestHandler: { connectionTimeout: 10_000, socketTimeout: idleTimeoutMs, httpAgent: agent, httpsAgent: agent },
  }
}
