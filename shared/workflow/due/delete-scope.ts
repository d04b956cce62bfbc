import { joinLocation } from '../../base/location.ts'
import { unlessMissing } from '../../base/object-store.ts'
import type { Bounds } from '../../maintenance/cleanup/delete-scope.ts'
import { type Claim, readClaims } from '../../maintenance/cleanup/table-locations.ts'
import type { StepPorts } from '../ports.ts'
import { workFile } from '../state/work-files.ts'

/** Reading the claims loads every table, so the runs of this long a time share one reading. */
const CLAIMS_LAST_MS = 15 * 60_000

async function sharedClaims({ store, catalog, clock, deployment }: StepPorts): Promise<Claim[]> {
  const file = workFile<{ atMs: number; claims: Claim[] }>(store, joinLocation(deployment.workFolder, 'claims.json'))
  const atMs = clock.now()
  const stored = await unlessMissing(file.read())
  if (stored && atMs - stored.atMs < CLAIMS_LAST_MS) return stored.claims
  const claims = await readClaims(catalog)
  await file.write({ atMs, claims })
  return claims
}

/** The stack deletes only in the folders that it was given, and in no folder that another table of its catalog uses. */
export function boundsOf(ports: StepPorts): Bounds {
  const { scope, dataFolders = [] } = ports.deployment
  return { within: [scope.warehouse, ...dataFolders], pathBased: scope.pathBased, claims: () => sharedClaims(ports) }
}
