import { defineConfig } from 'vitest/config'
import { repoRoot } from './support/install.ts'
import { offlineEnv } from './support/processes.ts'

export default defineConfig({
  test: {
    root: repoRoot,
    include: ['test/interop/**/*.test.ts'],
    globalSetup: 'test/interop/support/global-setup.ts',
    // Much of a test is waiting for a peer or a schedule, so two files run at once.
    maxWorkers: 2,
    // Whichever test or hook first uses a peer also waits for its installation.
    testTimeout: 600_000,
    hookTimeout: 600_000,
    env: offlineEnv,
  },
})
