import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { openPorts } from '../../shared/adapters/open.ts'
import { systemClock as clock } from '../../shared/base/clock.ts'
import { systemRandom as random } from '../../shared/base/random.ts'
import { tempFolder } from '../shared/adapters/contract/support.ts'
import { TestTable } from '../support/test-table.ts'

const openFolder = (warehouse) => openPorts({ type: 'hadoop', warehouse }, {}, { clock, random })

test("the demo compacts its table, keeps every row, and ignores the user's own AWS settings", async () => {
  const requests = []
  const usersAccount = createServer((request, response) => {
    requests.push(request.url)
    response.writeHead(403).end()
  })
  await once(usersAccount.listen(0, '127.0.0.1'), 'listening')
  const endpoint = `http://127.0.0.1:${usersAccount.address().port}`
  const endpoints = ['', '_DYNAMODB', '_SQS', '_SFN', '_S3'].map((service) => [`AWS_ENDPOINT_URL${service}`, endpoint])
  const env = { ...process.env, ...Object.fromEntries(endpoints), AWS_PROFILE: 'production' }

  const demo = promisify(execFile)(process.execPath, ['--import', 'tsx', 'infra/local/demo.ts'], { env })
  const { stdout, stderr } = await demo.finally(() => usersAccount.close())

  const figures = (label) => {
    const [, files, ms, rows, hash] = new RegExp(`${label} +(\\d+) .*B +(\\d+) ms +([\\d,]+) +(\\w+)`).exec(stdout)
    return { files: Number(files), ms: Number(ms), rows: Number(rows.replaceAll(',', '')), hash }
  }
  const [before, after] = [figures('Before'), figures('After')]
  expect(before.rows).toBeGreaterThan(0)
  expect(after).toMatchObject({ rows: before.rows, hash: before.hash })
  expect(after.files).toBeLessThan(before.files / 5)
  expect(after.ms).toBeLessThan(before.ms)
  expect([requests, stderr]).toEqual([[], ''])

  // The last line is a command that works on a table of one's own.
  const location = join(tempFolder(), 'table')
  const own = await TestTable.create({ location, ports: await openFolder(location) })
  await own.appendMany(5)
  const [program, ...args] = stdout.trim().split('\n').at(-1).trim().replace('path/to/table', location).split(' ')
  expect((await promisify(execFile)(program, args)).stdout).toContain(`Would rewrite 1 group of ${location}`)
  expect(await own.dataFiles()).toHaveLength(5)
})

test('the demo fails if the rows differ, even where their number is the same', async () => {
  // In the demo's own thread, every compacted file reads as the first one does.
  const fault = `
    import { FileStore } from '${pathToFileURL('shared/adapters/files/file-store.ts')}'
    const { read } = FileStore.prototype
    let first
    FileStore.prototype.read = function (path) {
      return read.call(this, /firn-[^/]*parquet$/.test(path) ? (first ??= path) : path)
    }`
  const args = ['--import', 'tsx', '--import', `data:text/javascript,${encodeURIComponent(fault)}`]
  const failure = await promisify(execFile)(process.execPath, [...args, 'infra/local/demo.ts']).catch((error) => error)
  expect(failure).toMatchObject({ code: 1, stderr: '\nhyparquet finds other rows than before.\n' })
  expect(failure.stdout).not.toContain('same rows')
})
