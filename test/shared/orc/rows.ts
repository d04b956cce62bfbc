// Turns the reader's batches into plain rows, for comparing.
import { openOrc } from '../../../shared/orc/open.ts'
import { FileBytes } from '../../../shared/parquet/read/input-file.ts'

export const open = (bytes) => openOrc('test.orc', FileBytes.of(bytes))

const integerAt = (words, width, i) =>
  BigInt.asIntN(
    32 * width,
    words.subarray(i * width, (i + 1) * width).reduceRight((sum, word) => (sum << 32n) | BigInt(word >>> 0), 0n),
  )

function presentValues(type, columns) {
  const column = columns[type.id]
  const children = type.children.filter(({ id }) => columns[id])
  const inner = children.map((child) => entriesOf(child, columns))
  let next = 0
  const valueAt = {
    struct: (i) => Object.fromEntries(children.map(({ name }, place) => [name, inner[place][i]])),
    repeated: (i) =>
      Array.from({ length: column.lengths[i] }, () => {
        const parts = inner.map((values) => values[next])
        next++
        return type.kind === 'list' ? parts[0] : parts
      }),
    boolean: (i) => column.values[i] === 1,
    long: (i) => integerAt(column.words, 2, i),
    decimal: (i) => integerAt(column.words, column.width, i),
    timestamp: (i) => BigInt(column.seconds[i]) * 1_000_000_000n + BigInt(column.nanos[i]),
    bytes(i) {
      const { bytes, offsets } = column.strings
      const place = column.indexes?.[i] ?? i
      const value = Buffer.from(bytes.subarray(offsets[place], offsets[place + 1]))
      return value.toString(type.kind === 'binary' ? 'hex' : 'utf8')
    },
  }[column.form]
  return Array.from({ length: column.count }, (_, i) => (valueAt ? valueAt(i) : column.values[i]))
}

function entriesOf(type, columns) {
  const values = presentValues(type, columns)
  const { present } = columns[type.id]
  let next = 0
  return present ? Array.from(present, (bit) => (bit ? values[next++] : null)) : values
}

/** Longs, unscaled decimals and timestamps (in nanoseconds) are bigints, binaries are hex, and maps are pairs. */
export async function readRows(bytes, options = {}) {
  const file = await open(bytes)
  const batches = []
  for await (const { columns } of file.batches({ readAs: 'iceberg', ...options }))
    batches.push(entriesOf(file.schema, columns))
  return batches.flat()
}
