// What a program or a CDK app that was written for a release relies on.
import { cp, readdir, readFile, symlink, writeFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { run } from '../interop/support/install.ts'
import { scratchFolder } from '../interop/support/processes.ts'
import { folderPorts } from '../support/run-firn.ts'
import { TestTable } from '../support/test-table.ts'
import { releases, today } from './support/builds.ts'
import { expectKept, shapeOf } from './support/shapes.ts'

/** A caller makes values of these types. It is given those of the others. */
const INPUT = /(Options|Props|Policy|Catalog|Location)$/

// Assignability alone would miss an optional key that has gone, so the paths of keys are compared too.
// They end at a function or a class of CDK's, which has a `node`.
const KEY_PATHS = `
type Paths<T, Depth extends 0[] = []> = 0 extends 1 & T ? never
  : Depth['length'] extends 8 ? never
  : T extends readonly (infer Item)[] ? Paths<Item, [...Depth, 0]>
  : T extends string | number | boolean | Function ? never
  : { [K in keyof T & string]-?: K | \`\${K}.\${NonNullable<T[K]> extends Opaque ? never : Paths<NonNullable<T[K]>, [...Depth, 0]>}\` }[keyof T & string]
type Opaque = import('constructs').IConstruct | import('aws-cdk-lib/aws-ec2').Connections | import('aws-cdk-lib/aws-ec2').SubnetSelection
`

/** Writes a program that compiles only if each export of an entry point can stand in for the release's. */
function programFor(declarations, released, current) {
  const lines = [`import type * as Old from './${released}'`, `import type * as New from './${current}'`, KEY_PATHS]
  for (const [, isType, list] of declarations.matchAll(/^export (type )?\{([^}]*)\}/gm)) {
    for (const name of list.match(/\w+(?=\s*(,|$))/g)) {
      const [from, to] = INPUT.test(name) ? ['Old', 'New'] : ['New', 'Old']
      const of = isType ? '' : 'typeof '
      lines.push(`export const fits${name} = (value: ${of}${from}.${name}): ${of}${to}.${name} => value`)
      if (!isType && !/^[A-Z]/.test(name)) continue
      lines.push(`export const keeps${name} = (lost: Exclude<Paths<Old.${name}>, Paths<New.${name}>>): never => lost`)
    }
  }
  expect(lines.length, 'the exports that were found').toBeGreaterThan(3)
  return lines.join('\n')
}

/** Returns the names that a message about an unknown name goes on to list. */
const namesIn = (error) => / are (.*)/.exec(error.message)[1].match(/\w+(?=,| and |\.$)/g)

/** Creates the construct from the built package, and lists its members and the props that it takes. */
async function constructOf(build) {
  const require = createRequire(join(build.root, 'package.json'))
  const { Stack } = require('aws-cdk-lib')
  const { Firn } = require(build.manifest.exports['./cdk'].default)
  const firn = new Firn(new Stack(), 'Firn')
  const props = await (async () => new Firn(new Stack(), 'Firn', { unknown: true }))().catch(namesIn)
  const functions = Object.keys(firn.functions).map((name) => `functions.${name}`)
  return [
    ...Object.keys(firn).filter((key) => !key.startsWith('_')),
    ...functions,
    ...props.map((name) => `props.${name}`),
  ]
}

/** Replacing one of these loses data, messages, logs or the executions that are under way. */
const STATEFUL = /::(Bucket|Table|Queue|LogGroup|StateMachine|Function)$/

/** Lists what must stay for CloudFormation to keep the stateful resources, and the outputs and alarms' metrics. */
function identitiesOf({ Resources, Outputs }) {
  const resources = Object.entries(Resources).flatMap(([id, { Type, Properties = {}, DeletionPolicy }]) => {
    const names = Object.entries(Properties).filter(([key]) => /Name$|^KeySchema$/.test(key))
    // The two differ only for a resource whose own deployment fails, which is not one that a release left.
    const policy = DeletionPolicy === 'RetainExceptOnCreate' ? 'Retain' : DeletionPolicy
    return STATEFUL.test(Type) ? `${id} ${JSON.stringify([Type, policy, names])}` : []
  })
  return [...resources, ...Object.keys(Outputs)]
}

/** Finds whatever is spelled like a setting in a build's manual. */
async function settingsInManual({ root }) {
  const pages = (await readdir(join(root, 'docs'), { recursive: true })).filter((page) => page.endsWith('.md'))
  const texts = await Promise.all(pages.map((page) => readFile(join(root, 'docs', page), 'utf8')))
  return new Set(texts.join().match(/(?<=`)(firn|tag|sink)\.[a-z.-]+(?=`)/g))
}

describe.each(releases)('the package of $name', (release) => {
  const entries = Object.keys(release.manifest.exports).filter((entry) => release.manifest.exports[entry].types)

  test.each(entries)('%s has every export at run time', async (entry) => {
    const exportsOf = async (build) =>
      Object.entries(await build.import(entry)).map(([name, value]) => `${name}: ${typeof value}`)
    expectKept(await exportsOf(release), await exportsOf(today))
  })

  test.each(entries)("%s has declarations that can stand in for the release's", async (entry) => {
    // Side by side, so that both mean the same aws-cdk-lib.
    const folder = scratchFolder('types')
    await symlink(join(today.root, 'node_modules'), join(folder, 'node_modules'))
    const [released, current] = [release, today].map((build) => join(build.name, build.manifest.exports[entry].types))
    for (const { root, name } of [release, today])
      await cp(join(root, 'dist/types'), join(folder, name, 'dist/types'), { recursive: true })
    const declarations = await readFile(join(folder, released), 'utf8')
    await writeFile(join(folder, 'program.cts'), programFor(declarations, released, current))
    const flags = '--noEmit --strict --skipLibCheck --module nodenext --target es2023 --types node --pretty'.split(' ')
    await run(join(today.root, 'node_modules/.bin/tsc'), [...flags, 'program.cts'], { cwd: folder })
  })

  test("each method of the library's client takes the same options, and has every field of its result", async () => {
    const methods = Object.keys(await (await release.import('.')).connect())
    const resultsOf = async (build) => {
      const client = await (await build.import('.')).connect()
      const results = {}
      for (const method of methods) {
        const table = await TestTable.create({ ports: await folderPorts(), location: join(scratchFolder(), 't') })
        await table.appendMany(5)
        const { message } = await client[method](table.name, { unknown: true }).catch((error) => error)
        const options = Object.fromEntries(
          message
            .split(' only ')[1]
            .split(', ')
            .map((name) => [name, true]),
        )
        results[method] = { options, result: await client[method](table.name) }
      }
      return shapeOf(JSON.parse(JSON.stringify(results)))
    }
    expectKept(await resultsOf(release), await resultsOf(today))
  })

  test('every setting is still known, and takes the values that it took', async () => {
    const missing = join(scratchFolder(), 'missing')
    const [before, after] = await Promise.all(
      [release, today].map(async (build) => (await build.import('.')).connect()),
    )
    // The settings are checked before the table is found to be missing.
    const answer = (client, name, value) =>
      client.inspect(missing, { policy: { [name]: value } }).catch((error) => error)
    const accepted = { released: [], current: [] }
    for (const name of await settingsInManual(release)) {
      // A refusal lists the words that a setting takes.
      const words = (await answer(before, name, '')).message.split(/[\s,]+/)
      for (const value of ['true', '1', '0.5', '5m', '128MB', 'UTC', ...words]) {
        for (const [list, client] of [
          [accepted.released, before],
          [accepted.current, after],
        ]) {
          const { name: kind, message } = await answer(client, name, value)
          if (kind === 'TableNotFoundError') list.push(`${name}=${value}`)
          if (kind === 'TableNotFoundError' || message.includes('table property')) list.push(`${name}, which is known`)
        }
      }
    }
    expectKept(accepted.released, accepted.current)
  })

  test('the construct has every prop and member', async () => {
    expectKept(await constructOf(release), await constructOf(today))
  })

  test('the stack takes every context key', async () => {
    const keysOf = (build) => build.synthesize({ unknown: 'true' }).catch(namesIn)
    expectKept(...(await Promise.all([release, today].map(keysOf))))
  })

  test('the stack keeps its stateful resources and its outputs', async () => {
    const templates = await Promise.all([release, today].map((build) => build.synthesize()))
    expectKept(...templates.map(identitiesOf))
  })
})
