import { trueOrFalse } from '../base/quantities.ts'
import { option } from './option.ts'

export const tableOptions = {
  enabled: option<boolean>({
    property: 'firn.enabled',
    kind: trueOrFalse,
    default: true,
    help: 'False keeps all automatic maintenance away from the table. Commands still work on it.',
  }),
  noOtherCompactor: option<boolean>({
    property: 'firn.no-other-compactor',
    tableOnly: true,
    kind: trueOrFalse,
    default: false,
    help: "Your word that nothing but firn compacts the table. Lets a large file's equality deletes become position deletes.",
  }),
  noPositionDeleters: option<boolean>({
    property: 'firn.no-position-deleters',
    tableOnly: true,
    kind: trueOrFalse,
    default: false,
    help: "Your word that no job deletes rows of committed files by position, as Spark's merge-on-read does. Lets firn write deletion vectors on v3.",
  }),
}
