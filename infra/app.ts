import { messageOf } from '../shared/base/errors.ts'
import { bundleHandlers, handlersAreStale } from './bundle.ts'
import { createApp, createStack } from './stack.ts'

if (await handlersAreStale()) await bundleHandlers()

try {
  createStack(createApp())
} catch (error) {
  console.error(`firn: ${messageOf(error)}`)
  process.exit(1)
}
