import { defineConfig } from 'vitest/config'
import { repoRoot } from './support/install.ts'
import { offlineEnv } from './support/processes.ts'

export default defineConfig({
  test: {
    root: repoRoot,
    include: ['test/interop/**/*.test.ts'],
    globalSetup: 'test/interop/support/global-setup.ts',
    fileParallelism: false,
    // Whichever test or hook first uses a peer also waits for its installation.
    testTimeout: 600_000,
    hookTimeout: 600_000,
    env: offlineEnv,
  },
})
