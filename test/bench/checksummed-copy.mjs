// Reads files, checksums them and writes them end to end.
import { fsyncSync, openSync, readFileSync, writeFileSync } from 'node:fs'
import { crc32 } from 'node:zlib'

const [output, list] = process.argv.slice(2)
const file = openSync(output, 'wx')
for (const input of readFileSync(list, 'utf8').split('\n')) {
  const bytes = readFileSync(input)
  crc32(bytes)
  writeFileSync(file, bytes)
}
fsyncSync(file)
