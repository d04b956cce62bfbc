// One partition under a steady writer, by default with an evaluation after every commit. The planner is the real one.
// The rewrite is modelled: its outputs are as large as its inputs.
import { DeleteIndex } from '../../../../shared/iceberg/deletes/delete-index.ts'
import { chooseGroups } from '../../../../shared/maintenance/compaction/choose-groups.ts'
import { compactionPolicy } from '../../../../shared/policy/compaction.ts'

export function simulateStream({ commits, bytes, everyMs, commitsPerEvaluation = 1 }) {
  const metadata = { formatVersion: 2, properties: new Map(), sortOrder: { id: 0, fields: [] }, defaultSpecId: 0 }
  const policy = compactionPolicy(metadata.properties, { automatic: true })
  let files = []
  const groups = []
  let [named, rewritten, mostFiles] = [0, 0, 0]
  const add = (size, wasMerged, committedMs) =>
    files.push({ path: String(named++), size, rows: 1, sequenceNumber: named, selected: true, wasMerged, committedMs })

  function evaluate(nowMs) {
    const partition = { spec: { id: 0, fields: [] }, tuple: [], label: '', files, deletes: [] }
    const scan = { partitions: [partition], deleteIndex: new DeleteIndex(metadata, []) }
    for (const group of chooseGroups(metadata, scan, policy, { automatic: true, nowMs }).groups) {
      files = files.filter(({ path }) => !group.files.some((input) => input.path === path))
      for (let left = group.bytes; left > 0; left -= group.outputBytes)
        add(Math.min(left, group.outputBytes), true, nowMs)
      rewritten += group.bytes
      groups.push(group)
    }
  }

  for (let commit = 0; commit < commits; commit++) {
    add(bytes, false, commit * everyMs)
    mostFiles = Math.max(mostFiles, files.length)
    if ((commit + 1) % commitsPerEvaluation === 0) evaluate(commit * everyMs)
  }
  return { files: () => files, rewritten: () => rewritten, groups, mostFiles, evaluate }
}
