// One row of the matrix: a writer makes a table, firn runs each job on it, and the readers answer before and after each.
import { setTimeout as sleep } from 'node:timers/promises'
import { firn, sortRows } from '../interop/support/index.ts'
import { recordChange, whyChanged, whyWrong, whyWrongAfterWrite } from './answers.ts'
import { jobsFor, parquetFiles, shortfallOf } from './jobs.ts'
import { folderOf, once, versionAt } from './lake.ts'
import { afterStep, NO_TABLE, queriesOf } from './model.ts'

const turns = new Map()

/** Ends the run if an engine hangs. */
async function deadline(engine) {
  await sleep(300_000, undefined, { ref: false })
  throw new Error(`${engine.name} has not answered for five minutes`)
}

/** Gives an engine one call at a time, so that a table which crashes it fails no other table's query. */
function inTurn(engine, work) {
  const result = Promise.allSettled([turns.get(engine)]).then(() => Promise.race([work(), deadline(engine)]))
  turns.set(engine, result)
  return result
}

async function write(engine, name, steps, from) {
  let model = from
  for (const step of steps) {
    await inTurn(engine, () => engine.writer.write(name, step, model))
    model = afterStep(model, step)
  }
  return model
}

/** Returns the reader's answer to each query. A reader that takes them together is asked one by one if that fails. */
function ask(reader, version, queries) {
  const answer = (rows) => ({ rows: sortRows(rows) })
  return inTurn(reader, async () => {
    const together = queries.length > 0 && (await reader.selectAll?.(version, queries).catch(() => undefined))
    if (together) return together.map(answer)
    const answers = []
    for (const query of queries)
      answers.push(await reader.select(version, query).then(answer, (error) => ({ error: error.message })))
    return answers
  })
}

/** A reader's first answers. A query that it fails, or answers wrongly, is `unread`. One that it fails is not asked again. */
async function firstReading(reader, version, queries) {
  const cell = {
    reader,
    asked: queries.length,
    before: new Map(),
    unread: new Map(),
    misread: new Map(),
    broken: new Map(),
  }
  for (const [i, answer] of (await ask(reader, version, queries)).entries()) {
    const why = whyWrong(answer, queries[i])
    if (why) cell.unread.set(queries[i].name, why)
    if (!answer.error) cell.before.set(queries[i].name, answer)
  }
  return cell
}

/** Asks again what a reader has answered so far. Returns `{ query, answer, why }` for each answer that `judge` faults. */
async function askAgain(cell, version, queries, judge) {
  if (cell.endedAtExpiry) return []
  const open = queries.filter(({ name }) => cell.before.has(name) && !cell.broken.has(name))
  const answers = await ask(cell.reader, version, open)
  const judged = open.map((query, i) => ({
    query,
    answer: answers[i],
    why: judge(answers[i], query, cell.before.get(query.name)),
  }))
  return judged.filter(({ why }) => why)
}

/** Runs every job, and has the readers answer after each. Returns why firn did not do its work, if it did not. */
async function maintain({ writer }, name, table, { cells, queries }) {
  const [target, ...connection] = await writer.argumentsFor(name)
  const context = { table, folder: folderOf(name), written: await parquetFiles(folderOf(name)) }
  const failures = []
  const attempt = (job, command, after = []) =>
    firn([...command, target, ...after, ...connection]).catch((error) => {
      failures.push(`${job}: ${error.message.split('\n').slice(1).join(' ').replace(/\s+/g, ' ')}`)
    })
  await attempt('inspect', ['inspect'])
  for (const job of jobsFor(table)) {
    const report = await attempt(job.name, await job.command(context), job.after)
    const shortfall = report && shortfallOf(job, report, context)
    if (shortfall) failures.push(`${job.name}: ${shortfall}`)
    const version = versionAt(await writer.locate(name))
    const leavesOldFiles = job.name === 'expire' && (table.keepsLargest || table.leftAlone || failures.length > 0)
    const reread = async (cell) => {
      cell.endedAtExpiry ||= leavesOldFiles && cell.reader.needsSnapshotsOfFiles
      const changed = await askAgain(cell, version, queries, (answer, _, before) => whyChanged(answer, before))
      for (const { query, answer, why } of changed) recordChange(cell, query, answer, `after ${job.name}: ${why}`)
    }
    await Promise.all(cells.map(reread))
  }
  return failures
}

/**
 * Has the writer write again, and the readers find that. A reader may fail on what the writer adds. So a failure counts
 * against firn unless the reader also fails on a twin of the table that firn never touched.
 */
async function writeAgain(engine, name, table, { cells, model }) {
  const twin = once(async () => {
    await write(engine, `${name}_twin`, [...table.steps, ...table.again], NO_TABLE)
    return versionAt(await engine.writer.locate(`${name}_twin`))
  })
  try {
    await write(engine, name, table.again, model)
  } catch (error) {
    await twin()
    return [`the writer then failed: ${error.message}`]
  }
  const version = versionAt(await engine.writer.locate(name))
  const queries = queriesOf(table, table.again.reduce(afterStep, model))
  const touched = table.again.flatMap(({ ids }) => ids)
  const judge = (answer, query, before) => whyWrongAfterWrite(answer, query, before, touched)
  const reread = async (cell) => {
    const rightSoFar = queries.filter(({ name }) => !cell.unread.has(name))
    for (const { query, why } of await askAgain(cell, version, rightSoFar, judge)) {
      const [alsoWrong] = await askAgain(cell, await twin(), [query], judge)
      if (alsoWrong) cell.unread.set(query.name, `once the writer has written again, also without firn: ${why}`)
      else cell.broken.set(query.name, `after the writer wrote again: ${why}`)
    }
  }
  await Promise.all(cells.map(reread))
  return []
}

/** Returns a cell for each reader, and `failures`: each job that firn refused or left undone, and a failed write. */
export async function runTrial(engine, table, readers) {
  const name = `${engine.name}_${table.name}`.replace(/\W/g, '_')
  const model = await write(engine, name, table.steps, NO_TABLE)
  const queries = queriesOf(table, model)
  const version = versionAt(await engine.writer.locate(name))
  const cells = await Promise.all(readers.map((reader) => firstReading(reader, version, queries)))
  const failures = await maintain(engine, name, table, { cells, queries })
  failures.push(...(await writeAgain(engine, name, table, { cells, model })))
  return { writer: engine, table, cells, failures }
}
