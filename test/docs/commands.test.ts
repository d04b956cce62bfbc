// `npx vitest run test/docs -u` writes the page again.
import { expect, test } from 'vitest'
import { createProgram } from '../../cli/program.ts'
import { leafCommands } from './pages.ts'

const INTRODUCTION = `# Command reference

<!-- Generated from cli/ by: npx vitest run test/docs -u -->

This page lists every command and flag. [Command line](command-line.md) covers table names, output and exit codes.
[Settings](settings.md) explains the policy flags, each of which overrides a table property. All commands except
\`status\` take the [connection flags](#where-the-table-is).
`

const cell = (text) => text.replace(/[|*]/g, '\\$&')
const isPolicy = ({ helpGroupHeading }) => helpGroupHeading?.includes('table properties')

function table(rows) {
  const lines = rows.map(([name, meaning]) => `| \`${name.replaceAll('|', '\\|')}\` | ${cell(meaning)} |`)
  return ['| | Meaning |', '|---|---|', ...lines].join('\n')
}

const optionRow = ({ flags, description, envVar }) => [flags, envVar ? `${description}; or \`${envVar}\`` : description]

function section({ name, command }) {
  const description = command.description()
  const policy = command.options.filter(isPolicy).map(({ long }) => `\`${long}\``)
  return [
    `## firn ${name}`,
    `\`firn ${name} ${command.usage()}\``,
    `${description[0].toUpperCase()}${description.slice(1)}.`,
    table([
      ...command.registeredArguments.map((argument) => [argument.name(), argument.description]),
      ...command.options.filter(({ helpGroupHeading }) => !helpGroupHeading).map(optionRow),
    ]),
    ...(policy.length > 0 ? [`Policy flags: ${policy.join(', ')}.`] : []),
  ].join('\n\n')
}

function connectionSections(command) {
  const options = command.options.filter((option) => option.helpGroupHeading && !isPolicy(option))
  return [...new Set(options.map(({ helpGroupHeading }) => helpGroupHeading))].map((heading) => {
    const rows = options.filter(({ helpGroupHeading }) => helpGroupHeading === heading).map(optionRow)
    return `## ${heading.replace(/:$/, '')}\n\n${table(rows)}`
  })
}

test('docs/reference/commands.md lists every command and flag as the code defines it', async () => {
  const commands = leafCommands(createProgram())
  const sections = [...commands.map(section), ...connectionSections(commands[0].command)]
  await expect(`${INTRODUCTION}\n${sections.join('\n\n')}\n`).toMatchFileSnapshot('../../docs/reference/commands.md')
})
