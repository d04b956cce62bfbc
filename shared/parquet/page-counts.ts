import type { PageCounts } from './merge-types.ts'

export const noPages = (): PageCounts => ({ spliced: 0, remapped: 0, recoded: 0 })

export function addPages(total: PageCounts, more: PageCounts): void {
  for (const way of ['spliced', 'remapped', 'recoded'] as const) total[way] += more[way]
}
