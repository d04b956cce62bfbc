import avro from 'avsc'
import { expect, test } from 'vitest'
import { Manifests } from '../../../shared/paimon/manifests.ts'
import { avroFile, COMPRESS } from '../../fuzz/avro-parts.ts'
import { testTable } from '../maintenance/paimon/support.ts'

const fields = [
  { name: '_VERSION', type: 'int' },
  { name: '_FILE_NAME', type: 'string' },
  { name: '_FILE_SIZE', type: 'long' },
  { name: '_EXTRA_FILES', type: ['null', { type: 'array', items: 'string' }] },
]
/** As Java declares a manifest list. */
const schema = ['null', { type: 'record', name: 'record', fields }]
const encode = (record) => avro.Type.forSchema(schema).toBuffer(record)
const RECORD = encode({ _VERSION: 2, _FILE_NAME: 'manifest-1', _FILE_SIZE: 7, _EXTRA_FILES: ['extra'] })

async function listOf(file) {
  const t = await testTable()
  await t.put('manifest/list', file)
  return new Manifests(t.table).list({ name: 'list' })
}

test.each(Object.keys(COMPRESS))('reads a manifest list with the codec %s', async (codec) => {
  const list = await listOf(avroFile({ schema, codec, blocks: [[1, COMPRESS[codec](RECORD)]] }))
  expect(list).toEqual([{ name: 'manifest-1', size: 7, names: ['manifest-1', 'extra'] }])
})

/** A zstd frame of 5,000 blocks that each stand for 128 KB of zeros. */
const HUGE = Buffer.from(`28b52ffd0058${'02001000'.repeat(4999)}03001000`, 'hex')

test.each([
  ['expands past the limit', avroFile({ schema, codec: 'zstandard', blocks: [[1, HUGE]] }), 'limit of 512 MB'],
  ['is cut short', avroFile({ schema, blocks: [[1, RECORD]] }).subarray(0, -20), 'ends in the middle'],
  ['holds a null', avroFile({ schema, blocks: [[1, encode(null)]] }), 'not of the kind expected'],
  ['is ORC', 'ORC', 'only Avro manifests'],
])('refuses a manifest list that %s', async (_, file, problem) => {
  await expect(listOf(file)).rejects.toThrow(problem)
})
