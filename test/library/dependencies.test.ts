// Compares package.json with what esbuild finds that the package's entry points import.
import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { expect, test } from 'vitest'

const root = new URL('../..', import.meta.url)
const manifest = JSON.parse(readFileSync(new URL('package.json', root), 'utf8'))
const dependencies = Object.keys(manifest.dependencies)

async function packagesImportedBy(...entryPoints) {
  const { metafile } = await build({
    absWorkingDir: fileURLToPath(root),
    entryPoints,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    outdir: 'unwritten',
    write: false,
    metafile: true,
  })
  const paths = Object.values(metafile.outputs).flatMap(({ imports }) => imports.map(({ path }) => path))
  const names = paths.filter((path) => !path.startsWith('node:')).map((path) => /^(@[^/]+\/)?[^/]+/.exec(path)[0])
  return [...new Set(names)]
}

const without = (names, others) => names.filter((name) => !others.includes(name))
const shipped = await packagesImportedBy('library/index.ts', 'library/cdk.ts', 'cli/main.ts', 'functions/*.ts')

test('each dependency is imported by source that ships', () => {
  expect(without(dependencies, shipped)).toEqual([])
})

test('the library, which ships without its packages, imports only dependencies', async () => {
  expect(without(await packagesImportedBy('library/index.ts'), dependencies)).toEqual([])
})

test('what goes into the bundles is declared, and not merely installed by another package', () => {
  expect(without(shipped, [...dependencies, ...Object.keys(manifest.devDependencies)])).toEqual([])
})
