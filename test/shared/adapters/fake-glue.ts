// As much of Glue as firn uses, with pages of two. The interop suite runs the same contract on other people's servers.
import { onTestFinished } from 'vitest'
import { type Call, startFaultServer } from './fault-server.ts'

export const glueFailure =
  (status: number, type: string, message = type) =>
  (call: Call) =>
    call.reply(status, JSON.stringify({ __type: type, Message: message }), {
      'content-type': 'application/x-amz-json-1.1',
    })

const page = (key, items, { NextToken = '0' }) => {
  const end = Number(NextToken) + 2
  return { [key]: items.slice(end - 2, end), NextToken: end < items.length ? String(end) : undefined }
}

export async function startFakeGlue() {
  const databases = new Map<string, Map<string, object>>()
  const locations = new Map<string, string>()
  const fail = (type) => {
    throw type
  }
  const tablesIn = (name) => databases.get(name) ?? fail('EntityNotFoundException')
  const tableIn = (database, name) => tablesIn(database).get(name) ?? fail('EntityNotFoundException')
  const operations = {
    GetDatabases: (input) =>
      page(
        'DatabaseList',
        [...databases.keys()].map((Name) => ({ Name })),
        input,
      ),
    GetTables: (input) => page('TableList', [...tablesIn(input.DatabaseName).values()], input),
    GetTable: ({ DatabaseName, Name }) => ({ Table: tableIn(DatabaseName, Name) }),
    CreateDatabase: ({ DatabaseInput }) =>
      databases.has(DatabaseInput.Name)
        ? fail('AlreadyExistsException')
        : void databases.set(DatabaseInput.Name, new Map()),
    GetDatabase: ({ Name }) => tablesIn(Name) && { Database: { Name, LocationUri: locations.get(Name) } },
    DeleteDatabase: ({ Name }) => tablesIn(Name) && void databases.delete(Name),
    CreateTable({ DatabaseName, TableInput }) {
      if (tablesIn(DatabaseName).has(TableInput.Name)) fail('AlreadyExistsException')
      tablesIn(DatabaseName).set(TableInput.Name, { ...TableInput, DatabaseName, VersionId: '0' })
    },
    DeleteTable: ({ DatabaseName, Name }) => tableIn(DatabaseName, Name) && void tablesIn(DatabaseName).delete(Name),
    UpdateTable({ DatabaseName, TableInput, VersionId }) {
      const current = tableIn(DatabaseName, TableInput.Name).VersionId
      if (VersionId !== undefined && VersionId !== current) fail('ConcurrentModificationException')
      tablesIn(DatabaseName).set(TableInput.Name, {
        ...TableInput,
        DatabaseName,
        VersionId: String(Number(current) + 1),
      })
    },
  }
  const server = await startFaultServer()
  onTestFinished(server.stop)
  const serve = (call: Call) => {
    try {
      call.reply(200, JSON.stringify(operations[call.operation](JSON.parse(String(call.body))) ?? {}))
    } catch (type) {
      glueFailure(400, String(type))(call)
    }
  }
  return Object.assign(server, { databases, locations, serve, handle: serve })
}
