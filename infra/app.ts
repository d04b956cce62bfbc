import { App } from 'aws-cdk-lib'
import { messageOf } from '../shared/base/errors.ts'
import { bundleHandlers, handlersAreStale } from './bundle.ts'
import { createStack } from './stack.ts'

if (await handlersAreStale()) await bundleHandlers()

try {
  createStack(new App())
} catch (error) {
  console.error(`firn: ${messageOf(error)}`)
  process.exit(1)
}
