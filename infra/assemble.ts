// Turns the page engine's WebAssembly text into a source file, so that neither the bundles nor the tests need a loader.
import { readFile, writeFile } from 'node:fs/promises'
import { fileURLToPath } from 'node:url'
import loadWabt from 'wabt'

const folder = new URL('../shared/parquet/kernels/', import.meta.url)

/** In base64. */
export async function assembleKernels(): Promise<string> {
  const module = (await loadWabt()).parseWat('kernels.wat', await readFile(new URL('kernels.wat', folder), 'utf8'))
  module.validate()
  return Buffer.from(module.toBinary({}).buffer).toString('base64')
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const source = `// Made from kernels.wat by infra/assemble.ts.\nexport const BINARY =\n  '${await assembleKernels()}'\n`
  await writeFile(new URL('binary.ts', folder), source)
}
