import { FirnError, UsageError } from '../../base/errors.ts'
import { clientConfig } from '../aws/client-config.ts'
import { errorName, explainFailure } from '../aws/failures.ts'
import type { RestSecret, SecretSource } from './options.ts'

export const secretInEnvironment: SecretSource = {
  description: 'FIRN_CATALOG_TOKEN or FIRN_CATALOG_CREDENTIAL',
  async read() {
    const token = process.env.FIRN_CATALOG_TOKEN?.trim() || undefined
    const credential = process.env.FIRN_CATALOG_CREDENTIAL?.trim() || undefined
    if (token && credential)
      throw new UsageError('FIRN_CATALOG_TOKEN and FIRN_CATALOG_CREDENTIAL are both set; unset one')
    return { token, credential }
  },
}

function parseSecret(text = ''): RestSecret | undefined {
  try {
    const { token, credential } = JSON.parse(text) as Record<string, unknown>
    if (typeof token === 'string' && credential === undefined) return { token: token.trim() }
    return typeof credential === 'string' && token === undefined ? { credential: credential.trim() } : undefined
  } catch {
    // The parser's message quotes the text.
    return undefined
  }
}

/** Reads the secret from Secrets Manager. `id` is its name or ARN. */
export function secretInSecretsManager(id: string, region: string | undefined): SecretSource {
  const description = `the secret ${id}`
  return {
    description,
    async read() {
      const { GetSecretValueCommand, SecretsManagerClient } = await import('@aws-sdk/client-secrets-manager')
      const client = new SecretsManagerClient(clientConfig({ region: id.split(':')[3] ?? region }, 10_000))
      const { SecretString } = await client.send(new GetSecretValueCommand({ SecretId: id })).catch((cause) => {
        const problem =
          errorName(cause) === 'ResourceNotFoundException'
            ? 'Secrets Manager does not have it; check its name and the region'
            : explainFailure(cause, 'Secrets Manager', 'secretsmanager:GetSecretValue')
        throw new FirnError(`${description}: ${problem}`, { cause })
      })
      const secret = parseSecret(SecretString)
      if (secret) return secret
      throw new FirnError(`${description} must be either {"token": "..."} or {"credential": "id:secret"}`)
    },
  }
}
