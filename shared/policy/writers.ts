import { duration } from '../base/quantities.ts'
import { option, type Resolved } from './option.ts'

export const writerOptions = {
  publishWaitMs: option<number>({
    property: 'firn.writers.publish-wait',
    flag: 'publish-wait',
    kind: duration(),
    default: 24 * 3_600_000,
    defaultText: '1 day',
    help: 'How long unattended runs wait for a branch or staged snapshot to be published before they commit to main. 0s disables the wait.',
  }),
  copyOnWriteWindowMs: option<number>({
    property: 'firn.writers.copy-on-write-window',
    flag: 'copy-on-write-window',
    kind: duration(),
    default: 30 * 60_000,
    defaultText: '30m',
    help: 'After two copy-on-write commits within this window, unattended runs wait until there has been none for this long. 0s disables the wait.',
  }),
  mergeOnReadWindowMs: option<number>({
    property: 'firn.writers.merge-on-read-window',
    kind: duration(),
    default: 2 * 60_000,
    defaultText: '2m',
    help: 'After two commits of position deletes within this window, the stack and firn watch skip those partitions for this long. 0s disables the wait.',
  }),
}

export type WriterPolicy = Resolved<typeof writerOptions>
