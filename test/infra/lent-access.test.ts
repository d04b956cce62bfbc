import { expect, onTestFinished, test } from 'vitest'
import { startLocalStack } from '../../infra/local/local-stack.ts'
import { tempFolder } from '../shared/adapters/contract/support.ts'
import { lentTable } from '../shared/adapters/lent-table.ts'
import { range } from '../support/test-table.ts'

test("each function of an execution reaches the files through the catalog's signer, whose address shows nowhere", async () => {
  const { rest, s3, table } = await lentTable({
    's3.remote-signing-enabled': 'true',
    'signer.endpoint': 'hunter4/sign',
  })
  const settings = { 'firn.compaction.min-input-files': '2', eventDelaySeconds: '0', smallRuns: 'false' }
  const seen = []
  const stack = await startLocalStack({
    folder: tempFolder(),
    lentBuckets: ['lake'],
    context: { catalog: rest.endpoint, bucket: 'lake', ...settings },
    onLog: (line) => seen.push(line),
    intercept: (_name, payload, invoke) => seen.push(payload) && invoke(),
  })
  onTestFinished(stack.stop)
  await stack.fireSchedule()
  await stack.settled()

  expect(stack.executions.map(({ status }) => status)).toEqual(['succeeded'])
  expect([(await table.dataFiles()).length, await table.ids()]).toEqual([1, range(0, 9)])
  expect(s3.calls.filter(({ headers }) => !headers.authorization.startsWith('Remote'))).toEqual([])
  expect(JSON.stringify([seen, stack.executions])).not.toContain('hunter')
})
