// Tables in which a few rows hold nearly all the bytes, and whose files are tiny beside what they decode to.
import { Encoding } from '../../../../shared/parquet/format/constants.ts'
import type { SchemaNode } from '../../../../shared/parquet/schema.ts'
import { MB } from './memory-gauge.ts'
import { int, type Rng, type Row } from './model.ts'
import { encodingsFor } from './naive-encodings.ts'
import type { Layout } from './naive-writer.ts'

export const [RANK, TEXT] = [1, 2]
const [PARENT, INNER, MAP_KEY, SERIAL] = [3, 4, 5, 6]
/** What the long values of one file come to. */
const FILE_BYTES = 8 * MB
/** A page or a dictionary has to be held whole, so none is much larger than this. */
const PAGE_BYTES = MB / 2
const MOST_ROWS = 5000

export const textLeaf = (name: string): SchemaNode => ({
  name,
  fieldId: TEXT,
  repetition: 'OPTIONAL',
  physicalType: 'BYTE_ARRAY',
  logicalType: { type: 'STRING' },
})
const intLeaf = (name: string, fieldId: number): SchemaNode => ({
  name,
  fieldId,
  repetition: 'REQUIRED',
  physicalType: 'INT32',
})
const collection = (type: 'LIST' | 'MAP', name: string, fieldId: number, children: SchemaNode[]): SchemaNode => ({
  name,
  fieldId,
  repetition: 'OPTIONAL',
  logicalType: { type },
  children: [{ name: type === 'LIST' ? 'list' : 'key_value', repetition: 'REPEATED', children }],
})
const itemsOf = (texts: unknown[]) => ({ items: texts.map((text, i) => ({ [MAP_KEY]: int(i, 4), [TEXT]: text })) })

/** Where the texts lie, and how a row holds its own. */
const NESTINGS = {
  flat: { node: textLeaf('doc'), cells: ([text]) => ({ [TEXT]: text }) },
  struct: {
    node: { name: 'doc', fieldId: PARENT, repetition: 'OPTIONAL', children: [textLeaf('text')] },
    cells: ([text]) => ({ [PARENT]: { [TEXT]: text } }),
  },
  list: {
    node: collection('LIST', 'doc', PARENT, [textLeaf('element')]),
    cells: (texts) => ({ [PARENT]: itemsOf(texts) }),
  },
  map: {
    node: collection('MAP', 'doc', PARENT, [intLeaf('key', MAP_KEY), textLeaf('value')]),
    cells: (texts) => ({ [PARENT]: itemsOf(texts) }),
  },
  lists: {
    node: collection('LIST', 'doc', PARENT, [collection('LIST', 'element', INNER, [textLeaf('element')])]),
    cells: (texts) => ({ [PARENT]: { items: [[], texts].map((some) => ({ [INNER]: itemsOf(some) })) } }),
  },
}

/** Makes a text of this length that differs from those of other tags, and compresses to almost nothing. */
export function longText(tag: number, length: number): Buffer {
  const text = Buffer.alloc(length, 'x')
  text.write(`${tag}.`)
  return text
}

/** What the sort key does with the long rows. Seeds take these in turn, so that a few seeds meet them all. */
const KEYS = ['gathers', 'text', 'scatters', 'rank in order', 'gathers', 'text in order'] as const

export function skewedTable(rng: Rng, seed: number) {
  const key = KEYS[seed % KEYS.length]
  const nesting = rng.pick(key.startsWith('text') ? ['flat', 'struct'] : Object.keys(NESTINGS))
  const repeats = nesting !== 'flat' && nesting !== 'struct'
  const cellBytes = rng.pick([8, 32, 256]) * 1024
  const textBytes = repeats ? rng.pick([512, cellBytes / 4, cellBytes]) : cellBytes
  const distinct = key === 'text in order' ? 1 : rng.pick([2, PAGE_BYTES / textBytes, Infinity, Infinity])
  const shape = { key, nesting, cellBytes, textBytes, distinct }
  const schema: SchemaNode[] = [intLeaf('rank', RANK), NESTINGS[nesting].node, intLeaf('serial', SERIAL)]
  let [serial, tags] = [0, 0]

  const randomRows = (): Row[] => {
    const long = FILE_BYTES / cellBytes
    const count = key === 'text in order' ? long : Math.min(long * rng.pick([2, 10, 100]), MOST_ROWS)
    const first = rng.pick([0, count - long, rng.below(count - long), undefined])
    const shortText = () => (rng.chance(0.1) ? null : Buffer.from(`ok ${rng.below(5)}`))
    const nextText = () => longText(distinct === Infinity ? tags++ : rng.below(distinct), textBytes)
    return Array.from({ length: count }, (_, i) => {
      const isLong = first === undefined ? rng.chance(long / count) : i >= first && i < first + long
      const texts = isLong
        ? Array.from({ length: cellBytes / textBytes }, nextText)
        : Array.from({ length: repeats ? rng.below(3) : 1 }, shortText)
      const rank = key === 'rank in order' ? 7 : key === 'gathers' && isLong ? 500 : rng.below(1000)
      return { [RANK]: int(rank, 4), [SERIAL]: int(serial++, 4), ...NESTINGS[nesting].cells(texts) }
    })
  }

  const randomLayout = (): Partial<Layout> => {
    const isIndexed = distinct < Infinity && rng.chance(0.8)
    return {
      codec: rng.pick(['ZSTD', 'ZSTD', 'LZ4_RAW']),
      pageVersion: rng.pick([1, 2]),
      groupRows: rng.pick([700, Infinity, Infinity]),
      pageEntries: isIndexed ? rng.pick([300, 3000, Infinity]) : Math.ceil(PAGE_BYTES / textBytes / rng.pick([1, 2])),
      cutsRows: rng.chance(0.4),
      checksums: rng.chance(0.5),
      encodingOf: (leaf) => ({
        dictionaryPages: isIndexed ? Infinity : rng.below(2),
        encoding: rng.chance(0.6) ? Encoding.PLAIN : rng.pick(encodingsFor(leaf)),
      }),
    }
  }
  return { shape, schema, randomRows, randomLayout }
}
