// The JSON files in a round's folder. Each is written by one step and read by a later one.

import type { LeftAlone } from '../../base/left-alone.ts'
import { joinLocation } from '../../base/location.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { expectVersion1 } from '../../base/versioned.ts'
import type { Refusals } from '../../maintenance/compaction/replace-files.ts'
import type { CompactionCommit, FileGroup, GroupResult, PlanContext } from '../../maintenance/compaction/types.ts'
import type { GroupSize } from '../../policy/compaction.ts'

export interface RoundFile<T> {
  read(): Promise<T>
  exists(): Promise<boolean>
  write(content: T): Promise<void>
  /** Writes unless the file exists. Returns true if this call certainly wrote it. */
  writeOnce(content: T): Promise<boolean>
}

interface RoundPlan {
  job: PlanContext
  /** The name of each group's pause, by group number. */
  partitions: string[]
  sizes: GroupSize[]
  leftAlone: LeftAlone[]
  warnings: string[]
}

export function roundFiles(store: ObjectStore, folder: string) {
  const file = <T>(name: string) => workFile<T>(store, joinLocation(folder, `${name}.json`))
  const discardsFolder = joinLocation(folder, 'discards')
  return {
    plan: file<RoundPlan>('plan'),
    group: (group: number) => file<{ job: PlanContext; group: FileGroup }>(`group-${group}`),
    result: (group: number) => file<GroupResult>(`result-${group}`),
    refusals: file<Refusals>('refusals'),
    commit: file<CompactionCommit>('commit'),
    /** The outputs that one attempt at a rewrite abandoned. */
    discards: (attempt: string) => file<string[]>(`discards/${attempt}`),
    discardsFolder,
    async readAllDiscards(): Promise<string[]> {
      const locations: string[] = []
      for await (const { location } of store.list(discardsFolder)) {
        locations.push(...(await workFile<string[]>(store, location).read()))
      }
      return locations
    },
  }
}

export function workFile<T>(store: ObjectStore, location: string): RoundFile<T> {
  const encode = (content: T) => new TextEncoder().encode(JSON.stringify({ version: 1, content }))
  return {
    read: async () => {
      const json = new TextDecoder().decode(await store.read(location))
      return expectVersion1<{ version: 1; content: T }>(JSON.parse(json), location).content
    },
    exists: async () => (await store.stat(location)) !== undefined,
    write: (content) => store.write(location, encode(content)),
    writeOnce: async (content) => (await store.writeIfAbsent(location, encode(content))) === 'written',
  }
}
