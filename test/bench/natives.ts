// The native compactors. Each is a whole process with its default settings, and commits to a shallow copy of the input.
import assert from 'node:assert/strict'
import { readdir } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { installGoProgram, installTimedPython, run } from '../interop/support/install.ts'
import { metadataFile, rivalsCopy } from './inputs.ts'
import { measure } from './measure.ts'
import { liveFiles } from './parquet-facts.ts'

const beside = (name) => fileURLToPath(new URL(name, import.meta.url))

/** `command` returns the program and its first arguments. The warehouse and the table's metadata file follow them. */
function native(name, command, version) {
  return {
    name,
    version,
    async merge(input, folder) {
      const before = await metadataFile(await rivalsCopy(input, folder))
      const [program, ...args] = await command()
      const usage = await measure(program, [...args, folder, before], { DO_NOT_TRACK: '1' })
      // Each catalog names its metadata files in its own way.
      const all = (await readdir(dirname(before))).map((file) => join(dirname(before), file))
      const added = all.filter((file) => file.endsWith('.metadata.json') && file !== before)
      assert.equal(added.length, 1, `${name} made ${added.length} commits`)
      return { usage, files: await liveFiles(added[0]) }
    },
  }
}

function inPython(name) {
  const id = name.toLowerCase()
  const python = () => installTimedPython(`bench-${id}`)
  const printVersion = `from importlib.metadata import version; print(version("${id}"))`
  return native(
    name,
    async () => [await python(), beside(`${id}_rewrite.py`)],
    async () => (await run(await python(), ['-c', printVersion])).stdout.trim(),
  )
}

export const repark = inPython('repark')
export const polars = inPython('Polars')

const goProgram = () => installGoProgram('iceberg-go', beside('iceberg-go'))

export const icebergGo = native(
  'iceberg-go',
  async () => [await goProgram()],
  async () => (await run('go', ['version', '-m', await goProgram()])).stdout.match(/apache\/iceberg-go\tv(\S+)/)[1],
)
