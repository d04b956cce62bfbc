/** One line of JSON, so that a name or key cannot pass for a line of its own. */
export function log(level: 'info' | 'error', event: string, fields: object): void {
  console[level](JSON.stringify({ event, ...fields }))
}
