import { buildLibrary } from './build-library.ts'
import { bundleCommand, bundleHandlers } from './bundle.ts'

await Promise.all([bundleCommand(), bundleHandlers(), buildLibrary()])
