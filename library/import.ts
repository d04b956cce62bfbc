import { absoluteLocation } from '../shared/adapters/files/paths.ts'
import { UsageError } from '../shared/base/errors.ts'
import { integer, oneOf } from '../shared/base/quantities.ts'
import { timeZone } from '../shared/base/time-zone.ts'
import { SOURCE_FORMATS } from '../shared/data/import/source-reader.ts'
import type { ImportReport } from '../shared/maintenance/import/types.ts'
import { type Layers, parseSetting } from '../shared/policy/option.ts'
import { refusePastedUrl } from './pasted-url.ts'
import type { Session } from './session.ts'
import type { ImportOptions } from './types.ts'

/** As the command has them, before they are parsed. */
export type ImportCall = Omit<ImportOptions, 'policy' | 'signal' | 'format' | 'skipHeaderLines'> &
  Layers & { format?: string; skipHeaderLines?: number | string }

export async function importInto(
  session: Session,
  source: string,
  table: string,
  call: ImportCall,
): Promise<ImportReport> {
  const { schema, inPlace, location, ledgerFolder, separator, quote, nullValue, dryRun, overrides, onProgress } = call
  const places = { 'the source': source, 'the table': table, '--location': location, '--ledger-folder': ledgerFolder }
  for (const [what, text] of Object.entries(places)) {
    if (text?.trim() === '') throw new UsageError(`${what} is empty`)
    if (text) refusePastedUrl(text)
  }
  const format = parseSetting(oneOf(...SOURCE_FORMATS), '--format', call.format)
  const skipHeaderLines = parseSetting(integer(0), '--skip-header-lines', call.skipHeaderLines?.toString())
  parseSetting(timeZone, '--time-zone', call.timeZone)
  const { importFolder } = await import('../shared/maintenance/import/run.ts')
  return importFolder(session.ports, {
    source: absoluteLocation(source),
    table,
    format,
    schema,
    inPlace,
    location: location && absoluteLocation(location),
    ledgerFolder: ledgerFolder && absoluteLocation(ledgerFolder),
    csv: { separator, quote, escape: call.escape, skipHeaderLines, nullValue },
    timeZone: call.timeZone,
    dryRun,
    overrides,
    onProgress,
  })
}
