// Tags and rollbacks, on Iceberg's tables and on Paimon's.
import { UsageError } from '../shared/base/errors.ts'
import { duration } from '../shared/base/quantities.ts'
import { rollbackPaimonTable } from '../shared/maintenance/paimon/rollback.ts'
import { createPaimonTag, deletePaimonTag, listPaimonTags } from '../shared/maintenance/paimon/tags.ts'
import type { RollbackRequest } from '../shared/maintenance/rollback/rollback.ts'
import { createTag, deleteTag, listTags } from '../shared/maintenance/tags/tags.ts'
import { parseSetting } from '../shared/policy/option.ts'
import { rollbackBesideStack } from '../shared/workflow/state/command-lease.ts'
import { openPaimon, refuseOnPaimon, type Session } from './session.ts'
import { openStateTable } from './stack.ts'
import type { CreateTagOptions, DeleteTagOptions, RollbackOptions } from './types.ts'

const DEFAULT_WAIT_MS = 5 * 60_000

export async function createTagOn(session: Session, table: string, name: string, options: CreateTagOptions) {
  const { snapshot, asOf, replace, ifNotExists, dryRun } = options
  if (snapshot !== undefined && asOf !== undefined) throw new UsageError('give snapshot or asOf, and not both')
  if (replace && ifNotExists) throw new UsageError('give replace or ifNotExists, and not both')
  const retainMs = parseSetting(duration(1), '--retain', options.retain)
  const request = { table, name, snapshot, asOf, retainMs, replace, ifNotExists, dryRun }
  const paimon = await openPaimon(session, table)
  return paimon ? createPaimonTag(paimon, session.ports.clock, request) : createTag(session.ports, request)
}

export async function deleteTagOn(
  session: Session,
  table: string,
  name: string,
  { ifExists, dryRun }: DeleteTagOptions,
) {
  const request = { table, name, ifExists, dryRun }
  const paimon = await openPaimon(session, table)
  return paimon ? deletePaimonTag(paimon, request) : deleteTag(session.ports, request)
}

export async function listTagsOf(session: Session, table: string) {
  const paimon = await openPaimon(session, table)
  return paimon ? listPaimonTags(paimon) : listTags(session.ports, table)
}

export function targetOf({ to, asOf }: RollbackOptions): RollbackRequest['target'] {
  if (to !== undefined && asOf !== undefined) throw new UsageError('give to or asOf, and not both')
  if (to !== undefined) return { name: to }
  if (asOf !== undefined) return { asOf }
  throw new UsageError('say where to go back to, with --to TAG, --to SNAPSHOT or --as-of TIME')
}

async function refuseUnconfirmed(): Promise<boolean> {
  throw new UsageError('a Paimon rollback cannot be undone; give confirm to go ahead')
}

export async function rollBack(session: Session, table: string, options: RollbackOptions) {
  const { ports, connection, pathBased } = session
  const { stateTable, wait, confirm = refuseUnconfirmed, onWait, dryRun } = options
  const target = targetOf(options)
  const waitMs = parseSetting(duration(), '--wait', wait) ?? DEFAULT_WAIT_MS
  const paimon = await openPaimon(session, table)
  if (paimon) {
    refuseOnPaimon({ '--state-table': stateTable, '--wait': wait })
    return rollbackPaimonTable(paimon, ports.clock, { target, dryRun, confirm: async (plan) => confirm(plan) })
  }
  const records = stateTable === undefined ? undefined : await openStateTable(stateTable, connection.region)
  return rollbackBesideStack(ports, { table, target, dryRun, stack: records && { records, pathBased, waitMs, onWait } })
}
