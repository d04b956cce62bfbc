import { defineConfig } from 'vitest/config'
import { repoRoot } from '../interop/support/install.ts'
import { offlineEnv } from '../interop/support/processes.ts'

export default defineConfig({
  test: {
    root: repoRoot,
    include: ['test/compat/**/*.test.ts'],
    globalSetup: 'test/interop/support/global-setup.ts',
    maxWorkers: 2,
    testTimeout: 300_000,
    hookTimeout: 300_000,
    env: { ...offlineEnv, AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' },
  },
})
