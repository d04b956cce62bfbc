// `npx vitest run test/docs -u` writes the page again.
import { expect, test } from 'vitest'
import { optionGroups } from '../../shared/policy/policy.ts'

const INTRODUCTION = `# Policy

<!-- Generated from the option tables in shared/maintenance by: npx vitest run test/docs -u -->

A flag beats a table property, which beats the stack's setting, which beats the default. A setting of the stack has the
name of the table property. Where Iceberg has a property of its own, that counts when ours is not set.

Sizes are taken as \`128MB\`, \`128 mb\` or \`134217728\`; a megabyte is 1024 × 1024 bytes in any spelling. A bad value is an
error that names the property. An unknown \`firn.\` property is a warning with the nearest name.
`

function row({ property, flag, icebergProperty, kind, help, default: fallback, defaultText }) {
  const iceberg = icebergProperty ? `\`${icebergProperty}\`, else ` : ''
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
