// Each contender merges the input's files once, and returns what that used and the Parquet files it leaves.
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { firnScript } from '../interop/support/firn.ts'
import { installNode24, installPyIceberg, run } from '../interop/support/install.ts'
import { shallowCopy } from './inputs.ts'
import { measure } from './measure.ts'
import { liveFiles } from './parquet-facts.ts'

const output = async (command, ...args) => (await run(command, args)).stdout.trim()

export const firn = {
  name: 'firn',
  version: async () => `on Node ${await output(await installNode24(), '-p', 'process.versions.node')}`,
  async merge(input, folder) {
    await shallowCopy(input.table, folder)
    const usage = await measure(await installNode24(), [firnScript, 'compact', folder])
    return { usage, files: await liveFiles(folder) }
  },
}

export const pyarrow = {
  name: 'pyarrow',
  version: async () => output(await installPyIceberg(), '-c', 'import pyarrow; print(pyarrow.__version__)'),
  async merge(input, folder) {
    const script = fileURLToPath(new URL('pyarrow_merge.py', import.meta.url))
    const merged = join(folder, 'merged.parquet')
    const args = [script, merged, input.codec, input.level, ...input.files]
    return { usage: await measure(await installPyIceberg(), args.map(String)), files: [merged] }
  },
}
