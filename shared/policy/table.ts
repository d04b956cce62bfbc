import { trueOrFalse } from '../base/quantities.ts'
import { option } from './option.ts'
import { ALWAYS, dailyWindow, type Window } from './window.ts'

export const tableOptions = {
  enabled: option<boolean>({
    property: 'firn.enabled',
    kind: trueOrFalse,
    default: true,
    help: 'Whether the table is maintained automatically. Commands for a single job work either way.',
  }),
  window: option<Window>({
    property: 'firn.window',
    kind: dailyWindow,
    default: ALWAYS,
    defaultText: 'always',
    help: 'The hours in which the stack and firn watch may commit, such as `01:00-05:00 Europe/Berlin`. With no time zone they are in UTC.',
  }),
  noOtherCompactor: option<boolean>({
    property: 'firn.no-other-compactor',
    tableOnly: true,
    kind: trueOrFalse,
    default: false,
    help: "Asserts that only firn compacts the table. Lets firn convert a large file's equality deletes to position deletes, and merge them while files of an older partition spec remain.",
  }),
  noPositionDeleters: option<boolean>({
    property: 'firn.no-position-deleters',
    tableOnly: true,
    kind: trueOrFalse,
    default: false,
    help: "Asserts that no job deletes rows of committed files by position, as Spark's merge-on-read does. Lets firn write deletion vectors on v3.",
  }),
}
