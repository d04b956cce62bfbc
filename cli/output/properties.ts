import type { PropertiesReport } from '../../shared/maintenance/properties/change.ts'
import type { SettingInForce } from '../../shared/maintenance/properties/in-force.ts'
import type { PolicyReport } from '../../shared/workflow/status/table-policy.ts'
import { describeFailedCommit } from './outcome.ts'

const quoted = (value: string): string => (/^[^\s"]+$/.test(value) ? value : JSON.stringify(value))

export function describeProperties(report: PropertiesReport): string[] {
  const { table, outcome, changes, unchanged } = report
  if (outcome === 'nothing') return [`Nothing to change in ${table}: it already has ${unchanged.join(', ')} as asked.`]
  return (
    describeFailedCommit(report) ?? [
      `${outcome === 'planned' ? 'Would change' : 'Changed'} the properties of ${table}:`,
      ...changes.map(({ property, from, to }) => {
        const before = from === null ? '' : ` (was ${quoted(from)})`
        return `  ${property}${to === null ? ' is unset' : `=${quoted(to)}`}${before}`
      }),
    ]
  )
}

function sourceOf({ source, property, pattern, derived, problem }: SettingInForce): string {
  const words = {
    flag: 'flag',
    table: property === undefined ? 'table property' : `table property ${property}`,
    rule: `the stack's rule for ${pattern}`,
    stack: "the stack's setting",
    default: 'default',
  }
  return `${words[source]}${derived === undefined ? '' : `: ${derived}`}${problem === undefined ? '' : ': INVALID'}`
}

function stackLine({ consulted, stateTable, includesTable, reason }: PolicyReport['stack']): string {
  if (!consulted) return `No stack was consulted: ${reason}.`
  if (includesTable) return `The stack of ${stateTable} maintains it.`
  return `The stack of ${stateTable} does not include it, so its rules and settings do not count: ${reason}.`
}

/** Beyond this, one long value would push every source off the screen. */
const MAX_VALUE_WIDTH = 16

export function describePolicy({ table, stack, jobs, settings, problems }: PolicyReport): string[] {
  const nameWidth = Math.max(...settings.map(({ name }) => name.length))
  const jobWidth = Math.max(...jobs.map(({ job }) => job.length))
  return [
    `The policy of ${table}, for unattended runs.`,
    stackLine(stack),
    '',
    ...jobs.map(({ job, enabled, reason }) => `  ${job.padEnd(jobWidth)}  ${enabled ? 'on' : `off: ${reason}`}`),
    '',
    ...settings.map(
      (each) => `  ${each.name.padEnd(nameWidth)}  ${each.text.padEnd(MAX_VALUE_WIDTH)}  ${sourceOf(each)}`,
    ),
    ...(problems.length > 0 ? ['', ...problems.map(({ message }) => `Problem: ${message}.`)] : []),
  ]
}
