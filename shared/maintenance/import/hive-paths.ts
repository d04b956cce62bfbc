// Reads a file's path as Hive and Spark do. Pure.
import { FileError } from '../../base/errors.ts'
import { isMetadataFile } from '../../iceberg/metadata/version-files.ts'
import { OTHER_FORMATS } from '../preconditions/other-formats.ts'

/** A folder such as `dt=20250201`. */
export interface PartitionFolder {
  column: string
  /** Undefined is null. */
  text: string | undefined
}

const DEFAULT_PARTITION = '__HIVE_DEFAULT_PARTITION__'
const PARTITION = /^([^=]+)=(.*)$/s
/** A partition column may begin with an underscore. Hive's `_tmp.dt=1` is no such column. */
const HIDDEN_FOLDER = /^(\.|_(?!\w*=))/
const HIDDEN_FILE = /^[._]|_\$folder\$$/
/** What Hadoop's shell, Flume and Flink call a file until it is whole. */
const UNFINISHED = /\.(_COPYING_|tmp|inprogress)$/
const ACID_FOLDER = /^(base_\d{7,}|(delete_)?delta_\d{7,}_\d{7,}(_\d+)?)(_v\d+)?$/

export function isPartitionFolder(name: string): boolean {
  return PARTITION.test(name)
}

/** Tells whether engines pass over the file at the end of these names. */
export function isPassedOver(names: string[]): boolean {
  const file = names[names.length - 1]
  const isHidden = (folder: string): boolean =>
    HIDDEN_FOLDER.test(folder) || (UNFINISHED.test(folder) && !isPartitionFolder(folder))
  return HIDDEN_FILE.test(file) || UNFINISHED.test(file) || names.slice(0, -1).some(isHidden)
}

/** Names the table format that the file is a sign of. Such a table's folder also holds rows that have been deleted. */
export function tableFormatOf(names: string[]): string | undefined {
  const [folders, file] = [names.slice(0, -1), names[names.length - 1]]
  const parent = folders.at(-1)
  if (parent === 'metadata' && isMetadataFile(file)) return 'Iceberg'
  if (parent === 'snapshot' && /^snapshot-\d+$/.test(file)) return 'Paimon'
  if (folders.some((folder) => ACID_FOLDER.test(folder))) return 'Hive ACID'
  return folders.map((folder) => OTHER_FORMATS.get(folder)).find(Boolean)
}

function unescaped(text: string, location: string): string {
  try {
    return text.replace(/(%[0-9a-f]{2})+/gi, decodeURIComponent)
  } catch (cause) {
    throw new FileError(location, `the escapes in its folder name "${text}" are not UTF-8`, { cause })
  }
}

/** Reads the partition folders among these folder names. `location` is for errors. */
export function partitionFoldersOf(folders: string[], location: string): PartitionFolder[] {
  return folders.flatMap((folder) => {
    const [, column, text] = PARTITION.exec(folder) ?? []
    if (column === undefined) return []
    return {
      column: unescaped(column, location),
      text: text === DEFAULT_PARTITION ? undefined : unescaped(text, location),
    }
  })
}
