// Remembers the cold files that rewrites have met. Otherwise every plan would take them up again, and a lake's old
// partitions would use up its rounds and its pauses. They can be many, so the list is a file in the work bucket.
import { createHash } from 'node:crypto'
import { FileError } from '../../base/errors.ts'
import { joinLocation } from '../../base/location.ts'
import type { ColdFile, GroupResult } from '../../maintenance/compaction/types.ts'
import type { StepPorts } from '../ports.ts'
import { readTableState, type TableState, updateTableState } from './table-state.ts'
import { workFile } from './work-files.ts'

/** After this a file is looked at again, since it may have been restored. The work bucket keeps a file for longer. */
const REMEMBER_MS = 7 * 24 * 3_600_000
/** Some 20 MB of names. A partition with cold files beyond these is paused instead. */
const MAX_FILES = 100_000

interface Finding extends Omit<ColdFile, 'subject'> {
  untilMs: number
  paths: string[]
}

function listOf({ store, deployment }: StepPorts, table: string) {
  const name = createHash('sha256').update(table).digest('hex')
  return workFile<Finding[]>(store, joinLocation(deployment.workFolder, 'cold', `${name}.json`))
}

/** Makes no request for a table that has no cold files. The list only saves work, so one that is lost is empty. */
async function readFindings(ports: StepPorts, table: string, state: TableState): Promise<Finding[]> {
  const nowMs = ports.clock.now()
  if ((state.coldFilesUntilMs ?? 0) <= nowMs) return []
  try {
    return (await listOf(ports, table).read()).filter(({ untilMs }) => untilMs > nowMs)
  } catch (error) {
    if (error instanceof FileError) return []
    throw error
  }
}

function byPath(findings: Finding[]): Map<string, Finding> {
  return new Map(findings.flatMap((finding) => finding.paths.map((path) => [path, finding] as const)))
}

export async function knownColdFiles(ports: StepPorts, table: string, state: TableState) {
  return byPath(await readFindings(ports, table, state))
}

/** Adds the cold files of a round. Returns whether there were new ones, so that the next plan will differ. */
export async function rememberColdFiles(ports: StepPorts, table: string, results: GroupResult[]): Promise<boolean> {
  const met = results.flatMap(({ coldFiles = [] }) => coldFiles)
  if (met.length === 0) return false
  const findings = await readFindings(ports, table, await readTableState(ports, table))
  const known = byPath(findings)
  const fresh = met.filter(({ subject, reason }) => known.get(subject)?.reason !== reason)
  if (fresh.length === 0 || known.size + fresh.length > MAX_FILES) return false

  const untilMs = ports.clock.now() + REMEMBER_MS
  const added = new Map<string, Finding>()
  for (const { subject, reason, isArchived } of fresh) {
    const finding = added.get(reason) ?? { reason, isArchived, untilMs, paths: [] }
    finding.paths.push(subject)
    added.set(reason, finding)
  }
  await listOf(ports, table).write([...findings, ...added.values()])
  await updateTableState(ports, table, (state) => ({ ...state, coldFilesUntilMs: untilMs }))
  return true
}
