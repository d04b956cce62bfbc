import { messageOf } from '../shared/base/errors.ts'
import { bundleHandlers, handlersAreStale } from './bundle.ts'
import { DEPLOYMENT_KEY } from './construct/record.ts'
import { readSettingsFile } from './settings-file.ts'
import { createApp, createStack } from './stack.ts'

if (await handlersAreStale()) await bundleHandlers()

try {
  // With this, even a deployment that changes nothing else writes the stack's record, and so reads the Lambda quota.
  const app = createApp({ context: { [DEPLOYMENT_KEY]: new Date().toISOString() } })
  createStack(app, readSettingsFile(app.node.tryGetContext('settingsFile')))
} catch (error) {
  console.error(`firn: ${messageOf(error)}`)
  process.exit(1)
}
