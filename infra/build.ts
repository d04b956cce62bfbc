// Bundles the command into dist/cli and each Lambda handler into dist/functions/<name>.
import { chmod, copyFile, readdir, rm } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { basename, dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { type BuildOptions, build } from 'esbuild'

const root = fileURLToPath(new URL('..', import.meta.url))
const zstdWasm = join(dirname(createRequire(import.meta.url).resolve('@bokuweb/zstd-wasm')), 'zstd.wasm')

// The CommonJS dependencies expect these two, which an ES module lacks.
const commonJsShim = [
  "import { createRequire as __createRequire } from 'node:module';",
  'const require = __createRequire(import.meta.url);',
  "const __dirname = require('node:url').fileURLToPath(new URL('.', import.meta.url));",
].join('\n')

async function bundle(outdir: string, options: BuildOptions): Promise<void> {
  await rm(outdir, { recursive: true, force: true })
  await build({
    absWorkingDir: root,
    outdir,
    bundle: true,
    platform: 'node',
    format: 'esm',
    outExtension: { '.js': '.mjs' },
    banner: { js: commonJsShim },
    logLevel: 'warning',
    ...options,
  })
  await copyFile(zstdWasm, join(outdir, 'zstd.wasm'))
}

async function bundleCommand(): Promise<void> {
  // Splitting keeps the AWS SDK out of the start-up of a command that works on a folder.
  await bundle(join(root, 'dist/cli'), { entryPoints: { firn: 'cli/main.ts' }, target: 'node20', splitting: true })
  await chmod(join(root, 'dist/cli/firn.mjs'), 0o755)
}

async function bundleHandlers(): Promise<void> {
  const handlers = (await readdir(join(root, 'functions'))).filter((name) => name.endsWith('.ts'))
  await Promise.all(
    handlers.map((file) =>
      bundle(join(root, 'dist/functions', basename(file, '.ts')), {
        entryPoints: { index: `functions/${file}` },
        target: 'node20',
      }),
    ),
  )
}

await Promise.all([bundleCommand(), bundleHandlers()])
