import { devNull } from 'node:os'

/** Replaces all of this process's AWS settings, so that no real account can be reached, and returns the new ones. */
export function pointAwsAtLoopback(endpoints: {
  dynamoDb: string
  queueAndWorkflow: string
  catalogServices?: string
}): Record<string, string> {
  const variables = {
    AWS_ACCESS_KEY_ID: 'local',
    AWS_SECRET_ACCESS_KEY: 'local',
    AWS_REGION: 'us-east-1',
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    // Any other service is refused there by name.
    AWS_ENDPOINT_URL: endpoints.queueAndWorkflow,
    AWS_ENDPOINT_URL_DYNAMODB: endpoints.dynamoDb,
    AWS_ENDPOINT_URL_GLUE: endpoints.catalogServices ?? endpoints.queueAndWorkflow,
    AWS_ENDPOINT_URL_SECRETS_MANAGER: endpoints.catalogServices ?? endpoints.queueAndWorkflow,
  }
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name]
  Object.assign(process.env, variables)
  return variables
}
