import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { expect, it } from 'vitest'
import { FileStore } from '../../../shared/adapters/files/file-store.ts'
import { bytesOf, namesIn, tempFolder, textOf } from './contract/support.ts'

const store = new FileStore()

it("leaves no checksum of Hadoop's to go stale", async () => {
  const folder = tempFolder()
  for (const name of ['hint', '.hint.crc', 'old', '.old.crc', '.new.crc', 'kept', '.kept.crc']) {
    writeFileSync(`${folder}/${name}`, name)
  }
  await store.write(`${folder}/hint`, bytesOf('2'))
  await store.delete([`${folder}/old`])
  await store.writeIfAbsent(`${folder}/new`, bytesOf('new'))
  await store.writeIfAbsent(`${folder}/kept`, bytesOf('refused'))
  expect(readdirSync(folder).sort()).toEqual(['.kept.crc', 'hint', 'kept', 'new'])
})

it('leaves no temporary file after a stream that fails or is given up', async () => {
  const folder = tempFolder()
  mkdirSync(`${folder}/taken`)
  await expect(store.write(`${folder}/taken`, bytesOf('x'))).rejects.toThrow(
    `${folder}/taken: cannot write: it is a folder`,
  )
  const writer = store.openWriter(`${folder}/file`)
  await writer.write([bytesOf('x')])
  await writer.abort()
  await expect(writer.close()).rejects.toThrow(`${folder}/file`)
  expect(readdirSync(folder)).toEqual(['taken'])
})

it('never shows a reader half of a write', async () => {
  const location = `${tempFolder()}/file`
  const contents = ['a'.repeat(2_000_000), 'b'.repeat(100)]
  await store.write(location, bytesOf(contents[0]))
  for (let round = 1; round <= 10; round++) {
    const [, seen] = await Promise.all([store.write(location, bytesOf(contents[round % 2])), store.read(location)])
    expect(contents.includes(textOf(seen))).toBe(true)
  }
})

it('does not list what lies behind a link to a folder', async () => {
  const [folder, elsewhere] = [tempFolder(), tempFolder()]
  writeFileSync(`${elsewhere}/foreign`, '')
  writeFileSync(`${folder}/own`, '')
  symlinkSync(elsewhere, `${folder}/link`)
  expect(await namesIn(store, folder)).toEqual(['own'])
})

it('reports what it could not delete, and deletes the rest', async () => {
  const folder = tempFolder()
  await store.write(`${folder}/sub/file`, bytesOf(''))
  const failures = await store.delete([`${folder}/sub`, `${folder}/sub/file`])
  expect(failures.map(({ location }) => location)).toEqual([`${folder}/sub`])
  expect(await namesIn(store, folder)).toEqual([])
})
