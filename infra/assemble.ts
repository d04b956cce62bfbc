// Compiles the page engine's kernels into a source file, so that neither the bundles nor the tests need a loader.
import { writeFile } from 'node:fs/promises'
import { fileURLToPath } from 'node:url'
import asc from 'assemblyscript/asc'
import binaryen from 'assemblyscript/binaryen'

const folder = new URL('../shared/parquet/kernels/', import.meta.url)

const FLAGS = '-O3 --noAssert --runtime minimal --enable simd --use abort= --initialMemory 512 --outFile kernels.wasm'
/** The largest function to inline, in expressions. The compiler's own limit leaves a call for each value in most loops. */
const INLINED_SIZE = 170

function inlined(binary: Uint8Array): Uint8Array {
  const module = binaryen.readBinary(binary)
  const { SIMD128, BulkMemory, BulkMemoryOpt, SignExt, NontrappingFPToInt, MutableGlobals } = binaryen.Features
  module.setFeatures(SIMD128 | BulkMemory | BulkMemoryOpt | SignExt | NontrappingFPToInt | MutableGlobals)
  binaryen.setAlwaysInlineMaxSize(INLINED_SIZE)
  module.runPasses(['inlining-optimizing'])
  return module.emitBinary()
}

/** Compiles the kernels, and returns the WebAssembly module as base64. */
export async function assembleKernels(): Promise<string> {
  let binary: string | Uint8Array = ''
  const args = ['assembly/index.ts', '--baseDir', fileURLToPath(folder), ...FLAGS.split(' ')]
  const { error, stderr } = await asc.main(args, {
    writeFile(_name, content) {
      binary = content
    },
  })
  if (error) throw new Error(`the kernels do not compile:\n${stderr.toString()}`, { cause: error })
  return Buffer.from(inlined(Buffer.from(binary))).toString('base64')
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const source = `// Made from assembly/ by infra/assemble.ts.\nexport const BINARY =\n  '${await assembleKernels()}'\n`
  await writeFile(new URL('binary.ts', folder), source)
}
