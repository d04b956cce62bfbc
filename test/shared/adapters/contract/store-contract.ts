import { randomBytes } from 'node:crypto'
import { beforeEach, expect, it } from 'vitest'
import { MissingFileError } from '../../../../shared/base/errors.ts'
import type { ObjectStore } from '../../../../shared/base/object-store.ts'
import { bytesOf, collect, namesIn, textOf } from './support.ts'

/** What every `ObjectStore` does. `open` gives a store and an empty folder in it. */
export function storeContract(open: () => { store: ObjectStore; root: string }): void {
  let store: ObjectStore
  let root: string
  beforeEach(() => {
    ;({ store, root } = open())
  })
  const writeAll = (names: string[]) => Promise.all(names.map((name) => store.write(`${root}/${name}`, bytesOf(name))))

  it('reads back the last write, an empty one included', async () => {
    for (const text of ['first', 'the second', '']) {
      await store.write(`${root}/deep/er/file`, bytesOf(text))
      expect(textOf(await store.read(`${root}/deep/er/file`))).toBe(text)
    }
  })

  it('names an absent file', async () => {
    await writeAll(['folder/file'])
    for (const location of [`${root}/absent`, `${root}/folder/file/below`]) {
      await expect(store.read(location)).rejects.toEqual(new MissingFileError(location))
      await expect(store.readRange(location, 0, 0)).rejects.toBeInstanceOf(MissingFileError)
      expect(await store.stat(location)).toBeUndefined()
    }
    expect(await store.stat(`${root}/folder`)).toBeUndefined()
  })

  it('cuts a range off at the end of the file', async () => {
    await writeAll(['0123456789'])
    await store.write(`${root}/empty`, bytesOf(''))
    const range = async (offset, length) => textOf(await store.readRange(`${root}/0123456789`, offset, length))
    const ranges = await Promise.all([range(2, 3), range(8, 5), range(10, 1), range(99, 1), range(3, 0)])
    expect(ranges).toEqual(['234', '89', '', '', ''])
    expect(await store.readRange(`${root}/empty`, 0, 8)).toHaveLength(0)
  })

  it('gives size and time', async () => {
    await writeAll(['four'])
    const info = await store.stat(`${root}/four`)
    expect(info).toMatchObject({ location: `${root}/four`, size: 4 })
    expect(Math.abs(info.modifiedMs - Date.now())).toBeLessThan(60_000)
  })

  it('takes names literally', async () => {
    const names = ['a b', 'a%20b', 'a+b', 'p=a%2Fb/x', 'q?#&<x>', 'é']
    await writeAll(names)
    expect(await namesIn(store, root)).toEqual(names)
    for (const name of names) expect(textOf(await store.read(`${root}/${name}`))).toBe(name)
    expect(await store.delete(names.map((name) => `${root}/${name}`))).toEqual([])
    expect(await namesIn(store, root)).toEqual([])
  })

  it('lets exactly one of many conditional writers win', async () => {
    const writers = Array.from({ length: 12 }, (_, index) => `writer ${index}`)
    const results = await Promise.all(writers.map((writer) => store.writeIfAbsent(`${root}/slot`, bytesOf(writer))))
    expect(results.filter((result) => result === 'written')).toHaveLength(1)
    expect(textOf(await store.read(`${root}/slot`))).toBe(writers[results.indexOf('written')])
    expect(await namesIn(store, root)).toEqual(['slot'])
  })

  it('writes nothing once the signal has aborted', async () => {
    await expect(store.writeIfAbsent(`${root}/slot`, bytesOf('late'), AbortSignal.abort())).rejects.toThrow()
    expect(await namesIn(store, root)).toEqual([])
  })

  it.each([0, 1000, 16 * 2 ** 20, 17 * 2 ** 20 + 1])('shows a stream of %i bytes only on close', async (size) => {
    const bytes = randomBytes(size)
    const writer = store.openWriter(`${root}/stream`)
    await writer.write([bytes.subarray(0, 7), bytes.subarray(7, 7), bytes.subarray(7, 500)])
    await writer.write([])
    await writer.write([bytes.subarray(500)])
    expect(await namesIn(store, root)).toEqual([])
    await writer.close()
    await writer.close().catch(() => {})
    await writer.abort()
    expect(bytes.equals(await store.read(`${root}/stream`))).toBe(true)
  })

  it.each([1000, 8 * 2 ** 20, 9 * 2 ** 20])(
    'lets the writer reuse a chunk of %i bytes once it is written',
    async (size) => {
      const contents = [randomBytes(size), randomBytes(size), randomBytes(size)]
      const chunk = new Uint8Array(size)
      const writer = store.openWriter(`${root}/reused`)
      for (const content of contents) {
        chunk.set(content)
        await writer.write([chunk])
      }
      chunk.fill(0)
      await writer.close()
      expect(Buffer.concat(contents).equals(await store.read(`${root}/reused`))).toBe(true)
    },
  )

  it('keeps the old content when a stream is given up', async () => {
    await writeAll(['old'])
    const writer = store.openWriter(`${root}/old`)
    await writer.write([new Uint8Array(9 * 2 ** 20)])
    await writer.abort()
    expect(textOf(await store.read(`${root}/old`))).toBe('old')
    expect(await namesIn(store, root)).toEqual(['old'])
  })

  it('lists at any depth in the order of UTF-8 bytes, from any point', async () => {
    const names = ['a-b', 'a.c', 'a/b/c', 'a/d', 'a0', '\uff5e', '😀']
    await writeAll([...names.map((name) => `t/${name}`), 't2/sibling'])
    const list = async (folder, startAfter?) =>
      (await collect(store.list(folder, { startAfter }))).map(({ location }) => location)
    const locations = names.map((name) => `${root}/t/${name}`)
    expect(await list(`${root}/t`)).toEqual(locations)
    expect(await list(`${root}/t/`)).toEqual(locations)
    expect(await list(`${root}/t`, `${root}/t/a/b/c`)).toEqual(locations.slice(3))
    expect(await list(`${root}/t`, `${root}/t/a/b`)).toEqual(locations.slice(2))
    expect(await list(`${root}/absent`)).toEqual([])
  })

  it('lists the folders directly below a folder', async () => {
    await writeAll(['file', 'a/1', 'a/deep/2', 'b/deep/3'])
    expect(await collect(store.listFolders(`${root}/`))).toEqual([`${root}/a`, `${root}/b`])
    expect(await collect(store.listFolders(`${root}/absent`))).toEqual([])
  })

  it('counts an absent file as deleted', async () => {
    await writeAll(['goes', 'stays'])
    expect(await store.delete([`${root}/goes`, `${root}/absent`])).toEqual([])
    expect(await store.delete([])).toEqual([])
    expect(await namesIn(store, root)).toEqual(['stays'])
  })
}
