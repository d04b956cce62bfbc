// `npx vitest run test/docs -u` writes the page again.
import { expect, test } from 'vitest'
import { optionGroups } from '../../shared/policy/policy.ts'

const INTRODUCTION = `# Settings

<!-- Generated from the option tables in shared/policy by: npx vitest run test/docs -u -->

This page lists every setting. The first of these that is set wins: the flag, firn's table property, Iceberg's equivalent
property, the stack's setting, the default. A setting of the stack has the same name as the table property.

Write a size as \`128MB\`, \`128 mb\` or \`134217728\`. A megabyte is always 1024 × 1024 bytes. An invalid value is an error that
names the property. An unknown \`firn.\` property causes a warning that suggests the nearest name.
[Iceberg's own properties](table-properties.md) are read as Iceberg Java reads them.
`

function row({ property, flag, iceberg: equivalent, kind, help, default: fallback, defaultText }) {
  const iceberg = equivalent ? `\`${equivalent.property}\`, else ` : ''
  const cells = [
    `\`${property}\``,
    flag ? `\`--${flag}\`` : '',
    kind.placeholder.replaceAll('|', ', '),
    iceberg + (defaultText ?? fallback),
    help,
  ]
  return `| ${cells.join(' | ')} |`
}

test('docs/reference/settings.md lists every setting as the code defines it', async () => {
  const sections = Object.entries(optionGroups).map(([heading, options]) =>
    [
      `## ${heading}`,
      '',
      '| Property | Flag | Takes | Default | Meaning |',
      '|---|---|---|---|---|',
      ...Object.values(options).map(row),
      '',
    ].join('\n'),
  )
  await expect([INTRODUCTION, ...sections].join('\n')).toMatchFileSnapshot('../../docs/reference/settings.md')
})
