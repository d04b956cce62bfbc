import { bundleCommand, bundleHandlers } from './bundle.ts'

await Promise.all([bundleCommand(), bundleHandlers()])
