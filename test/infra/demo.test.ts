import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'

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
    const [, files, rows] = new RegExp(`${label}.* ([\\d,]+) +([\\d,]+)`).exec(stdout)
    return { files: Number(files.replaceAll(',', '')), rows: Number(rows.replaceAll(',', '')) }
  }
  const [before, after] = [figures('Before'), figures('After')]
  expect(before.rows).toBeGreaterThan(0)
  expect(after.rows).toBe(before.rows)
  expect(after.files).toBeLessThan(before.files / 5)
  expect([requests, stderr]).toEqual([[], ''])
})
