import { type Command, Option as Flag } from 'commander'
import { trueOrFalse } from '../shared/base/quantities.ts'
import { type Options, parseSetting } from '../shared/policy/option.ts'
import { orphanCutoff } from '../shared/policy/orphans.ts'
import { optionGroups } from '../shared/policy/policy.ts'

/**
 * Gives a command a flag for each of these options.
 * Returns what the user typed for them, by property name, once the command line is parsed.
 */
export function addPolicyFlags(command: Command, options: Options, heading = 'Policy'): () => Record<string, string> {
  command.optionsGroup(`${heading} (overrides the table properties):`)
  const overrides: Record<string, string> = {}
  for (const { flag, property, kind, help, default: fallback, defaultText } of Object.values(options)) {
    if (flag === undefined) continue
    const isSwitch = kind === trueOrFalse
    const usage = isSwitch ? `--${flag} [${kind.placeholder}]` : `--${flag} <${kind.placeholder}>`
    const parse = (text: string): string => {
      parseSetting(kind, `--${flag}`, text)
      overrides[property] = text
      return text
    }
    const option = new Flag(usage, `${help} Default: ${defaultText ?? fallback}.`).argParser(parse)
    // Commander would print the preset in the help, where it reads like a second default.
    command.addOption(option).on(`option:${flag}`, (text: string | null) => text === null && parse('true'))
  }
  return () => overrides
}

/** Adds the flags of every job, for the commands that run them all. */
export function addMaintenanceFlags(command: Command): () => Record<string, string> {
  const typed = Object.entries(optionGroups).map(([heading, options]) => addPolicyFlags(command, options, heading))
  return () => {
    const overrides = Object.assign({}, ...typed.map((read) => read()))
    // A flag that is unsafe for every table is a wrong call, and stops the command before it changes any.
    orphanCutoff(new Map(), { overrides }, Date.now())
    return overrides
  }
}
