// Reads files, checksums them and writes them end to end.
import { fsyncSync, openSync, readFileSync, writeFileSync } from 'node:fs'
import { crc32 } from 'node:zlib'

const [output, ...inputs] = process.argv.slice(2)
const file = openSync(output, 'wx')
for (const input of inputs) {
  const bytes = readFileSync(input)
  crc32(bytes)
  writeFileSync(file, bytes)
}
fsyncSync(file)
