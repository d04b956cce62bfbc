// The command's words, exit codes and JSON, each compared with what the release gives.
import { cp, rm, truncate } from 'node:fs/promises'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { scratchFolder } from '../interop/support/processes.ts'
import { testTable as paimonTable } from '../shared/maintenance/paimon/support.ts'
import { type Dynalite, startDynalite } from '../support/dynalite.ts'
import { folderPorts } from '../support/run-firn.ts'
import { rowsWith, TestTable } from '../support/test-table.ts'
import { releases, today } from './support/builds.ts'
import { expectKept, shapeOf } from './support/shapes.ts'

/** Reads the help of a command and those below it, and lists their usages, flags and environment variables. */
async function wordsOf(build, path = []) {
  const { stdout: help } = await build.firn([...path, '--help'])
  // What an argument or a value is called may change. Whether it is required or repeats may not.
  const unnamed = (text) => text.replace(/([<[])[^>\]]*?(\.\.\.)?([>\]])/g, '$1$2$3')
  const words = [
    ...help.matchAll(/(?<=^Usage: firn.*\[options\]).*/gm),
    ...help.matchAll(/(?<=^ {2}(-\w, )?)--?[\w-]+( [<[]\S+)?/gm),
    ...help.matchAll(/FIRN_\w+/g),
  ].map(([word]) => `${['firn', ...path].join(' ')}: ${unnamed(word.trim())}`)
  const commands = help.split('\nCommands:\n')[1]?.match(/(?<=^ {2})(?!help\b)[a-z][\w-]*/gm) ?? []
  for (const command of commands) words.push(...(await wordsOf(build, [...path, command])))
  return words
}

const folder = scratchFolder('command')
const warehouse = join(folder, 'warehouse')
const pristine = join(folder, 'pristine')
const PLACES = {
  WAREHOUSE: warehouse,
  TABLE: join(warehouse, 'db/events'),
  SORTED: join(warehouse, 'db/sorted'),
  PAIMON: join(warehouse, 'paimon.db/t'),
  DAMAGED: join(folder, 'damaged'),
  METADATA: join(warehouse, 'db/events/metadata/v2.metadata.json'),
  MISSING: join(warehouse, 'db/missing'),
}
const EVERY_JOB = '--older-than 0s --orphans-older-than 0s --allow-recent'

/** By exit code. `status` on a stack's records is in state.test.ts. */
const CALLS = {
  0: [
    'inspect TABLE --orphans --older-than 0s',
    'inspect WAREHOUSE',
    'inspect PAIMON',
    'compact TABLE --dry-run',
    'compact TABLE',
    'compact SORTED',
    'compact TABLE --where id<0',
    'rewrite-manifests TABLE --dry-run',
    'rewrite-manifests TABLE --rewrite-all',
    'expire TABLE --older-than 0s --dry-run',
    'expire TABLE --older-than 0s --keep-from first --keep-metadata-files 1',
    'expire TABLE --older-than 0s',
    'remove-orphans TABLE --older-than 0s --allow-recent --dry-run',
    'remove-orphans TABLE --older-than 0s --allow-recent',
    `maintain WAREHOUSE ${EVERY_JOB} --dry-run`,
    `maintain WAREHOUSE ${EVERY_JOB}`,
    `watch WAREHOUSE ${EVERY_JOB} --dry-run`,
    'tag create TABLE new --retain 1d',
    'tag create TABLE first --replace',
    'tag create PAIMON new --retain 1d',
    'tag delete TABLE first',
    'tag delete PAIMON first',
    'tag list TABLE',
    'tag list PAIMON',
    'rollback TABLE --to first --dry-run',
    'rollback TABLE --to first',
    'rollback PAIMON --to first --yes',
    'register db.BUILD METADATA',
  ],
  1: ['inspect MISSING', 'compact DAMAGED', 'maintain DAMAGED', 'tag delete TABLE missing', 'status'],
  2: ['compact', 'compact TABLE --min-input-files many', 'rollback TABLE', 'remove-orphans TABLE --older-than 1m'],
}

let dynamoDb: Dynalite
beforeAll(async () => {
  dynamoDb = await startDynalite()
  vi.stubEnv('AWS_ENDPOINT_URL_DYNAMODB', dynamoDb.endpoint)
  const ports = await folderPorts()
  const create = (location, properties) => TestTable.create({ ports, location, partitionBy: 'region', properties })

  const table = await create(PLACES.TABLE, { 'tag.automatic-creation': 'batch', 'firn.mistyped': 'true' })
  const files = await table.appendMany(6)
  await table.setRef('first', (await table.json()).snapshots[2]['snapshot-id'], { type: 'tag' })
  await table.commit([await table.positionDeleteFile([files[0], [0]]), await table.equalityDeleteFile(rowsWith([4]))])
  await table.dataFile(rowsWith([99]))
  await (await create(PLACES.SORTED, { 'firn.compaction.sort-order': 'id desc' })).appendMany(5)
  const [damaged] = await (await create(PLACES.DAMAGED)).appendMany(5)
  await truncate(damaged.path, 10)

  const paimon = await paimonTable(
    { 'tag.automatic-creation': 'process-time' },
    { location: PLACES.PAIMON, store: ports.store },
  )
  await paimon.commit({ add: ['a'] })
  await paimon.tag('first')
  await paimon.commit({ add: ['b'], remove: ['a'] })
  await paimon.tag('second')
  await cp(warehouse, pristine, { recursive: true })
})
afterAll(() => dynamoDb.stop())

/** Puts the tables back as they were, and starts the call on them. */
async function start(build, call) {
  await rm(warehouse, { recursive: true })
  await cp(pristine, warehouse, { recursive: true, preserveTimestamps: true })
  const args = call.split(' ').map((word) => PLACES[word] ?? word.replace('BUILD', build.name))
  return { ended: build.firn([...args, '--json']) }
}

/** Returns the shape of what a command printed: one document, or an event on each line. */
function shapeOfOutput(stdout) {
  const documents = stdout
    .split(/(?<=^\}|^\{.*\})\n/m)
    .filter(Boolean)
    .map((text) => JSON.parse(text))
  return documents.flatMap((document) => shapeOf(document, document.event))
}

describe.each(releases)('the command of $name', (release) => {
  test('every command, argument, flag and variable is still there, and each command is called below', async () => {
    const [released, current] = await Promise.all([wordsOf(release), wordsOf(today)])
    expectKept(released, current)

    const printingJson = released.flatMap((word) => /^firn (.+): --json$/.exec(word)?.[1] ?? [])
    const calls = Object.values(CALLS).flat()
    expectKept(
      printingJson,
      printingJson.filter((command) => calls.some((call) => `${call} `.startsWith(`${command} `))),
    )
  })

  for (const [code, calls] of Object.entries(CALLS)) {
    test.each(calls)(`firn %s exits with ${code}, and has every field of its JSON`, async (call) => {
      const shapes = []
      for (const build of [release, today]) {
        const result = await (await start(build, call)).ended
        expect(result.code, `${build.name}: ${result.stderr}`).toBe(Number(code))
        shapes.push(shapeOfOutput(result.stdout))
      }
      expectKept(...shapes)
    })
  }

  test("firn watch has every field of a run's events, and exits with 0 on SIGTERM", async () => {
    const shapes = []
    for (const build of [release, today]) {
      const { ended } = await start(build, `watch WAREHOUSE --include db.events ${EVERY_JOB}`)
      ended.child.stdout.on(
        'data',
        (text) => text.includes('"event":"run"') && !ended.child.killed && ended.child.kill(),
      )
      const { code, stdout } = await ended
      expect(code).toBe(0)
      shapes.push(shapeOfOutput(stdout))
    }
    expectKept(...shapes)
  })
})
