import { trueOrFalse } from '../../base/quantities.ts'
import { option } from './option.ts'

export const tableOptions = {
  enabled: option<boolean>({
    property: 'firn.enabled',
    kind: trueOrFalse,
    default: true,
    help: 'False keeps all automatic maintenance away from the table. Commands still work on it.',
  }),
}
