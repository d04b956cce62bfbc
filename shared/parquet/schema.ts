export type PhysicalType =
  'BOOLEAN' | 'INT32' | 'INT64' | 'INT96' | 'FLOAT' | 'DOUBLE' | 'BYTE_ARRAY' | 'FIXED_LEN_BYTE_ARRAY'

export type TimeUnit = 'MILLIS' | 'MICROS' | 'NANOS'

export type EdgeAlgorithm = 'SPHERICAL' | 'VINCENTY' | 'THOMAS' | 'ANDOYER' | 'KARNEY'

export type LogicalType =
  | { type: 'STRING' | 'ENUM' | 'JSON' | 'BSON' | 'UUID' | 'DATE' | 'FLOAT16' | 'NULL' | 'LIST' | 'MAP' }
  | { type: 'DECIMAL'; precision: number; scale: number }
  | { type: 'TIME' | 'TIMESTAMP'; unit: TimeUnit; isAdjustedToUTC: boolean }
  | { type: 'INTEGER'; bitWidth: number; isSigned: boolean }
  /** On a group of two required BYTE_ARRAY fields without ids, `metadata` and `value`. */
  | { type: 'VARIANT' }
  /** Both are on a BYTE_ARRAY. The defaults are `OGC:CRS84` and `SPHERICAL`. */
  | { type: 'GEOMETRY'; crs?: string }
  | { type: 'GEOGRAPHY'; crs?: string; algorithm?: EdgeAlgorithm }

interface NodeBase {
  name: string
  repetition: 'REQUIRED' | 'OPTIONAL' | 'REPEATED'
  fieldId?: number
  logicalType?: LogicalType
  /** An input's annotation that `LogicalType` cannot express. Such a field is never copied. */
  foreignType?: string
}

export interface LeafNode extends NodeBase {
  physicalType: PhysicalType
  /** The length of a FIXED_LEN_BYTE_ARRAY. */
  typeLength?: number
}

export interface GroupNode extends NodeBase {
  children: SchemaNode[]
}

export type SchemaNode = LeafNode | GroupNode
