import { type Command, Option as Flag } from 'commander'
import { trueOrFalse } from '../shared/base/quantities.ts'
import { type Options, parseSetting } from '../shared/policy/option.ts'
import { optionGroups } from '../shared/policy/policy.ts'

/**
 * Gives a command a flag for each of these options.
 * Returns what the user typed for them, by property name, once the command line is parsed.
 */
export function addPolicyFlags(command: Command, options: Options): () => Record<string, string> {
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

/** The flags of every job, for the commands that do them all. */
export function addMaintenanceFlags(command: Command): () => Record<string, string> {
  const typed = Object.entries(optionGroups).map(([heading, options]) =>
    addPolicyFlags(command.optionsGroup(`${heading} (beats the table properties):`), options),
  )
  return () => Object.assign({}, ...typed.map((read) => read()))
}
