// The columns of the matrix's tables. Row `id` holds each column's values in turn, so edge values are in most files.
import { createHash } from 'node:crypto'

const column = (name, type, ...values) => ({ name, type, value: (id) => values[id % values.length] })

export const id = { name: 'id', type: 'long', value: (id) => id }
export const region = column('region', 'string', 'eu', 'a b/ü', null)
export const label = column(
  'label',
  'string',
  'apple',
  'banana',
  'apricot',
  'berry',
  'avocado, which is longer than 16',
  'b',
)
export const ts = column(
  'ts',
  'timestamp',
  '2024-01-01 23:59:59.999999',
  '1969-12-31 12:00:00.000001',
  '2024-03-01 00:00:00.000000',
)
export const small = column('small', 'int', 7, -2147483648, 2147483647, null, 0)
export const ratio = column('ratio', 'float', '1.5', '-0.25', null, '0.1')
export const added = column('added', 'string', 'new', null)

/** Text that does not compress, so that a few hundred rows make a file that is clearly the largest. */
export const noise = {
  name: 'noise',
  type: 'string',
  value: (id) => createHash('sha512').update(String(id)).digest('hex'),
}

export const PRIMITIVES = [
  small,
  ratio,
  ts,
  column('größe', 'long', '9007199254740993', -1, null, '-9223372036854775807'),
  column('名前', 'string', '雪', '', null, 'zz 🧊 beyond sixteen characters', 'a'),
  column('flag', 'boolean', true, false, null),
  // The lower bound of one and the upper bound of the other is a zero, whose sign a reader may take from the manifest.
  column('above', 'double', '0.0', '9.5', null),
  column('below', 'double', '-2.5', '-0.0', null),
  column('odd', 'double', '1.0', 'NaN', '-0.0', '0.0', null, '7.0', '-Infinity'),
  column('price', 'decimal(9,2)', '-0.01', '9999999.99', null, '1.50'),
  column('wide', 'decimal(38,10)', '-9999999999999999999999999999.9999999999', '0.0000000001', null),
  column('born', 'date', '1970-01-01', '2024-02-29', null, '2100-12-31'),
  column('instant', 'timestamptz', '2024-06-01 12:00:00.000001', null, '1970-01-01 00:00:00.000000'),
  column('bytes', 'binary', '00ff', null, '7f', 'ffffffffffffffffffffffffffffffffffff'),
]

export const NESTED = [
  column('items', 'list', [1, null, 3], null, [4]),
  column('pairs', 'map', ['k', 1], ['é', null], null, ['k', 2]),
  column('point', 'struct', [1, 'x'], [null, 'y'], null, [2, null], [3, 'z']),
]

/** Types that many engines lack. */
export const RARE = [
  column('clock', 'time', '00:00:00.000000', '23:59:59.999000', null),
  column('token', 'uuid', '00000000-0000-0000-0000-000000000001', null, 'f79c3e09-677c-4bbd-a479-3f349cb785e7'),
  column('code', 'fixed', '00010203', 'ffffffff', null),
]

/** Every reader spells these types alike, so their values can be checked against what was written. */
export const isPlain = ({ type }) => ['int', 'long', 'string'].includes(type)
