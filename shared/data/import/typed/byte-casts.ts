// Reads one kind of text or bytes as another, where each value allows it.
import { isUtf8 } from 'node:buffer'
import { type PrimitiveType, typeName } from '../../../iceberg/schema.ts'
import { formatPartitionValue, parseValue } from '../../../iceberg/value-text.ts'
import { widthOf } from '../../../parquet/column.ts'
import { type Conversion, mostly, SAME } from '../../../parquet/conversions.ts'
import type { LeafNode } from '../../../parquet/schema.ts'
import { InexactError } from '../../../parquet/value-converters.ts'
import { contentAt, type Values, valuesOf } from '../../../parquet/values.ts'
import type { TypeLimit } from '../source-reader.ts'
import { primitiveOf } from './file-types.ts'

/** Returns the value as the table stores it, or throws an `InexactError`. */
type Step = (content: Uint8Array) => Uint8Array

const SPACE = 0x20

function checkText(content: Uint8Array): Uint8Array {
  if (!isUtf8(content)) throw new InexactError('holds bytes that are not UTF-8 text')
  return content
}

function parseUuid(content: Uint8Array): Uint8Array {
  const uuid = parseValue({ kind: 'uuid' }, Buffer.from(content).toString())
  if (!(uuid instanceof Uint8Array)) throw new InexactError('holds a string that is not a uuid')
  return uuid
}

function spellUuid(content: Uint8Array): Uint8Array {
  return Buffer.from(formatPartitionValue({ kind: 'identity' }, { kind: 'uuid' }, content))
}

function checkSize(size: number, declared: string): Step {
  return (content) => {
    if (content.length !== size) throw new InexactError(`holds ${content.length} bytes, which do not fit ${declared}`)
    return content
  }
}

function fitLength({ declared, isPadded }: TypeLimit, maxLength: number): Step {
  return (content) => {
    if (!isPadded && content.length <= maxLength) return content
    let length = 0
    for (const byte of content) if ((byte & 0xc0) !== 0x80) length++
    if (length > maxLength) throw new InexactError(`holds ${length} characters, which do not fit ${declared}`)
    if (!isPadded || length === maxLength) return content
    const padded = new Uint8Array(content.length + maxLength - length).fill(SPACE)
    padded.set(content)
    return padded
  }
}

export function byteCast(
  source: LeafNode,
  target: LeafNode,
  type: PrimitiveType,
  limit?: TypeLimit,
): Conversion | undefined {
  const from = primitiveOf(source)?.kind
  if (from !== 'string' && from !== 'binary' && from !== 'fixed' && from !== 'uuid') return undefined
  const width = widthOf(target)
  const steps: Step[] = []
  if (type.kind === 'string' && from !== 'string') steps.push(from === 'uuid' ? spellUuid : checkText)
  if (type.kind === 'uuid' && from === 'string') steps.push(parseUuid)
  if (width > 0 && widthOf(source) !== width) steps.push(checkSize(width, typeName(type)))
  if (limit?.maxLength !== undefined) steps.push(fitLength(limit, limit.maxLength))
  const fit: Step = (content) => steps.reduce((value, step) => step(value), content)
  if (widthOf(source) !== width || limit?.isPadded)
    return mostly((values) => valuesOf(values.count, width, (i) => fit(contentAt(values, i))))
  const apply = (values: Values): Values => {
    for (let i = 0; i < values.count; i++) fit(contentAt(values, i))
    return values
  }
  return steps.length === 0 ? SAME : { apply, keepsBytes: true, mayRefuse: true }
}
