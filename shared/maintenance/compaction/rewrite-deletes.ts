// Large files with deletes: count their dead rows, and free them of delete files without rewriting them where that is safe.
import { UnsupportedError } from '../../base/errors.ts'
import type { RowSet } from '../../base/row-set.ts'
import type { Deaths } from '../../data/deletes/deleted-rows.ts'
import { writePositions } from '../../data/deletes/position-files.ts'
import { encodePuffin } from '../../iceberg/deletes/deletion-vector.ts'
import { Content, type ContentFile, fileKey } from '../../iceberg/manifest/types.ts'
import { type Permissions, permissionsOf, whyEqualityDeletesStay } from './assertions.ts'
import { asPlanned, type Workbench } from './rewrite-context.ts'
import type { InputFile, LeftAlone, SettledFile } from './types.ts'

export interface Settlement {
  /** Files with so many dead rows that they are to be rewritten. */
  toRewrite: InputFile[]
  settled: SettledFile[]
  /** The position deletes that the settled files need from now on. */
  restated: { dataFile: string; rows: RowSet }[]
  converted: boolean
  leftAlone: LeftAlone[]
}

type Verdict = Pick<SettledFile, 'equality' | 'positions' | 'standing'> & { restate?: RowSet; converts: boolean }

function judge(deaths: Deaths | undefined, { mayConvert, mayRestate }: Permissions): Verdict {
  if (!deaths) return { equality: true, positions: true, converts: false }
  const { all, byPosition, soleSource } = deaths
  const byKeyAlone = all.count - byPosition.count
  if (byKeyAlone > 0 && mayConvert) return { equality: true, positions: true, restate: all, converts: true }

  const verdict = { equality: byKeyAlone === 0, positions: true, converts: false }
  if (byPosition.count === 0) return verdict
  if (soleSource) return { ...verdict, standing: fileKey(soleSource) }
  return mayRestate ? { ...verdict, restate: byPosition } : { ...verdict, positions: false }
}

export async function examineFiles(
  { job, group, metadata, dead }: Workbench,
  onProgress?: (inputBytes: number) => void,
): Promise<Settlement> {
  const permissions = permissionsOf(metadata)
  const settlement: Settlement = { toRewrite: [], settled: [], restated: [], converted: false, leftAlone: [] }
  for (const file of group.files) {
    try {
      const deaths = await dead.of(file.path)
      if (deaths && deaths.all.count >= file.rows * job.deleteRatio) {
        settlement.toRewrite.push(file)
        continue
      }
      const { restate, converts, ...needs } = judge(deaths, permissions)
      settlement.settled.push({ ...asPlanned(file), ...needs })
      settlement.converted ||= converts
      if (restate) settlement.restated.push({ dataFile: file.path, rows: restate })
      if (!needs.equality)
        settlement.leftAlone.push({ subject: file.path, reason: whyEqualityDeletesStay(permissions) })
    } catch (error) {
      if (!(error instanceof UnsupportedError)) throw error
      settlement.leftAlone.push({ subject: file.path, reason: error.message })
    }
    onProgress?.(file.size)
  }
  return settlement
}

/** A position delete file for each data file on v2, and one Puffin file of vectors on v3. */
export async function writeRestated(
  { store, group, metadata, partition, nextLocation }: Workbench,
  restated: Settlement['restated'],
): Promise<ContentFile[]> {
  if (restated.length === 0) return []
  // The deletes lie in their data file's partition and spec, whatever the table's spec is now.
  const place = { content: Content.positionDeletes, specId: group.specId, partition }
  if (metadata.formatVersion < 3) {
    const files: ContentFile[] = []
    for (const each of restated) {
      const location = nextLocation('-deletes.parquet')
      files.push({ ...place, ...(await writePositions(store, metadata.properties, { ...each, location })) })
    }
    return files
  }
  const path = nextLocation('-deletes.puffin')
  const { bytes, ranges } = encodePuffin(restated)
  await store.write(path, bytes)
  return restated.map(({ dataFile, rows }, i) => ({
    ...place,
    path,
    format: 'PUFFIN',
    recordCount: rows.count,
    size: bytes.length,
    referencedDataFile: dataFile,
    contentOffset: ranges[i].offset,
    contentSize: ranges[i].length,
  }))
}
