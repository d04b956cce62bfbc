import { range, rowsWith, TestTable } from '../../../support/test-table.ts'

/** With these flags a file of a thousand rows counts as large, and one of a few rows as small. */
export const LARGE = { 'target-file-size-bytes': '1MB', 'min-file-size-bytes': 3000 }
export const SOLE = { 'firn.no-other-compactor': 'true', 'firn.no-position-deleters': 'true' }

/** Ids 0 to 999 in one file, with `id` as the table's identifier. */
export async function tableWithLargeFile(options) {
  const table = await TestTable.create(options)
  await table.edit((json) => {
    json.schemas[0]['identifier-field-ids'] = [1]
  })
  return { table, large: await table.append(rowsWith(range(0, 1000))) }
}

export async function deleteIds(table, ids, { region = 'eu', ...options } = {}) {
  const file = await table.equalityDeleteFile(rowsWith(ids, region), options)
  await table.commit([file])
  return file
}

/** By position on v2, by vector on v3. */
export async function positionsFor(table, ...targets) {
  const { formatVersion } = await table.load()
  return formatVersion === 3 ? table.deletionVectors(...targets) : [await table.positionDeleteFile(...targets)]
}

/** A checkpoint of an upsert writer: the rows, and an equality delete of their keys. */
export async function upsert(table, rows, options) {
  const data = await table.dataFile(rows)
  await table.commit([data, await table.equalityDeleteFile(rows, options)])
  return data
}

export const without = (ids, ...gone) => ids.filter((id) => !gone.includes(id))
export const pathsOf = (entries) => entries.map(({ path }) => path).sort()
