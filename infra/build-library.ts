// Builds what the package exports into dist/library, and its declarations into dist/types.
import { execFileSync } from 'node:child_process'
import { rm, writeFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { build } from 'esbuild'
import { root } from './bundle.ts'

const common = { absWorkingDir: root, bundle: true, platform: 'node', target: 'node20', logLevel: 'warning' } as const

export async function buildLibrary(): Promise<void> {
  for (const folder of ['dist/library', 'dist/types']) await rm(join(root, folder), { recursive: true, force: true })

  await build({
    ...common,
    entryPoints: ['library/index.ts'],
    outdir: 'dist/library',
    format: 'esm',
    splitting: true,
    packages: 'external',
  })

  // CommonJS, which the apps and Jest tests that `cdk init` makes can load, and ES modules too.
  // The construct finds the handlers at ../../dist/functions, so this file must lie two folders deep, as its source does.
  await build({
    ...common,
    entryPoints: ['library/cdk.ts'],
    outfile: 'dist/library/cdk.cjs',
    format: 'cjs',
    external: ['aws-cdk-lib', 'constructs'],
    define: { 'import.meta.url': '__fileUrl' },
    banner: { js: "'use strict';\nconst __fileUrl = require('node:url').pathToFileURL(__filename).href;" },
  })

  const tsc = join(dirname(createRequire(import.meta.url).resolve('typescript/package.json')), 'bin/tsc')
  execFileSync(process.execPath, [tsc, '--project', join(root, 'tsconfig.library.json')], { stdio: 'inherit' })
  // Declarations that count as CommonJS can be imported from both kinds of module.
  await writeFile(join(root, 'dist/types/package.json'), '{ "type": "commonjs" }\n')
}
