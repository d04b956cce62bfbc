import type { StatedStatistics } from './footer.ts'
import { ThriftReader, ThriftWriter } from './thrift.ts'

export interface PageLocation {
  offset: number
  /** With the header. */
  length: number
  firstRow: number
}

export interface ColumnIndex {
  nullPages: boolean[]
  mins: Uint8Array[]
  maxes: Uint8Array[]
  boundaryOrder: number
  nullCounts: number[]
}

export const BoundaryOrder = { UNORDERED: 0, ASCENDING: 1, DESCENDING: 2 } as const

export function readOffsetIndex(bytes: Uint8Array): PageLocation[] {
  const reader = new ThriftReader(bytes)
  let locations: PageLocation[] = []
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 1) locations = reader.list(readPageLocation)
    else reader.skip()
  }
  return locations
}

function readPageLocation(reader: ThriftReader): PageLocation {
  const location: PageLocation = { offset: 0, length: 0, firstRow: 0 }
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 1) location.offset = reader.size()
    else if (id === 2) location.length = reader.size()
    else if (id === 3) location.firstRow = reader.size()
    else reader.skip()
  }
  return location
}

/** Reads the statistics that a column index states for each data page. */
export function readColumnIndex(bytes: Uint8Array): StatedStatistics[] {
  const reader = new ThriftReader(bytes)
  const index: ColumnIndex = { nullPages: [], mins: [], maxes: [], boundaryOrder: 0, nullCounts: [] }
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 1) index.nullPages = reader.list(() => reader.boolElement())
    else if (id === 2) index.mins = reader.list(() => reader.binary())
    else if (id === 3) index.maxes = reader.list(() => reader.binary())
    else if (id === 5) index.nullCounts = reader.list(() => reader.int())
    else reader.skip()
  }
  return index.nullPages.map((isNull, page) => ({
    nullCount: index.nullCounts[page],
    nanCount: undefined,
    min: isNull ? undefined : index.mins[page],
    max: isNull ? undefined : index.maxes[page],
    isLoose: false,
  }))
}

const writer = new ThriftWriter()

export function encodeOffsetIndex(locations: readonly PageLocation[]): Uint8Array {
  return writer.encode(() =>
    writer.structs(1, locations, ({ offset, length, firstRow }) => {
      writer.i64(1, offset)
      writer.i32(2, length)
      writer.i64(3, firstRow)
    }),
  )
}

export function encodeColumnIndex(index: ColumnIndex): Uint8Array {
  return writer.encode(() => {
    writer.bools(1, index.nullPages)
    writer.binaries(2, index.mins)
    writer.binaries(3, index.maxes)
    writer.i32(4, index.boundaryOrder)
    writer.i64s(5, index.nullCounts)
  })
}
