import { duration } from '../base/quantities.ts'
import { option, type Resolved } from './option.ts'

export const writerOptions = {
  publishWaitMs: option<number>({
    property: 'firn.writers.publish-wait',
    flag: 'publish-wait',
    kind: duration(),
    default: 24 * 3_600_000,
    defaultText: '1 day',
    help: 'For how long a branch or a staged snapshot that waits to be published keeps firn from moving main. 0s is never.',
  }),
  copyOnWriteWindowMs: option<number>({
    property: 'firn.writers.copy-on-write-window',
    flag: 'copy-on-write-window',
    kind: duration(),
    default: 30 * 60_000,
    defaultText: '30m',
    help: 'Two copy-on-write commits this close together make unattended runs wait for this long. 0s is never.',
  }),
  mergeOnReadWindowMs: option<number>({
    property: 'firn.writers.merge-on-read-window',
    kind: duration(),
    default: 2 * 60_000,
    defaultText: '2m',
    help: 'Two commits of position deletes this close together keep the stack and firn watch out of their partitions for this long. 0s is never.',
  }),
}

export type WriterPolicy = Resolved<typeof writerOptions>
