// Readers that deviate from the spec only if metadata is wrong. firn must not change what any of them sees.
const [PATH, ID] = [2147483546, 1]

function boundsOf({ file }, id) {
  const bounds = [file.lower_bounds, file.upper_bounds].map((all) => all?.find(({ key }) => key === id)?.value)
  return bounds.every(Boolean) && bounds.map((bytes) => (id === PATH ? bytes.toString() : bytes.readInt32LE()))
}

function isInSummary({ manifest, file }) {
  const [summary] = manifest.partitions ?? []
  const { region } = file.partition
  return !summary || (`${summary.lower_bound}` <= region && region <= `${summary.upper_bound}`)
}

export const ENGINES = {
  'an engine that believes every count, summary and bound': {
    finds: (entry) => entry.manifest.added_files_count + entry.manifest.existing_files_count > 0 && isInSummary(entry),
    skips(deletes, data) {
      const [own, other] =
        deletes.content === 1
          ? [boundsOf(deletes, PATH), [data.path, data.path]]
          : [boundsOf(deletes, ID), boundsOf(data, ID)]
      return own && other && (own[1] < other[0] || other[1] < own[0])
    },
  },
  'an engine that applies position deletes wherever they are filed': { ignoresPartitions: true },
}
