// The encryption that the functions' writes ask for, in buckets whose policy demands a header.
import type { IKey } from 'aws-cdk-lib/aws-kms'
import { type EncryptionByFolder, encryptionProblem } from '../../shared/adapters/s3/encryption.ts'
import { pathBelow } from '../../shared/workflow/scope.ts'
import { checkKey, foldersIn } from './check-props.ts'
import type { FirnLocation, FirnProps } from './props.ts'
import { urlOf } from './warehouses.ts'

/** Iceberg's `s3.sse.type`. */
export type FirnSseType = 's3' | 'kms' | 'dsse-kms' | 'none'

/** The encryption of one bucket or folder. */
export interface FirnSse extends FirnLocation {
  readonly sseType: FirnSseType
  /** Default: `aws/s3`, and not the stack's `sseKey`. */
  readonly sseKey?: IKey
}

type SseProps = Pick<FirnProps, 'sseType' | 'sseKey' | 'sseByLocation'>

function checked({ sseType: type, sseKey }: SseProps, where = '') {
  if (sseKey !== undefined && typeof sseKey?.keyArn !== 'string')
    throw new Error(`sseKey${where} takes the key's construct, such as Key.fromKeyArn() returns.`)
  if (sseKey) checkKey(sseKey)
  const encryption = { type: type === undefined ? undefined : String(type), key: sseKey?.keyArn }
  const problem = encryptionProblem(encryption, { type: `sseType${where}`, key: `sseKey${where}` })
  if (problem) throw new Error(`${problem}.`)
  return type === undefined ? undefined : { ...encryption, type }
}

/** Returns the encryption by folder. `reached` are the warehouses and data locations, so the work bucket has none. */
export function encryptionOf(props: SseProps, reached: readonly FirnLocation[]): EncryptionByFolder | undefined {
  const { sseByLocation = [] } = props
  const urls = reached.map(urlOf)
  const own: EncryptionByFolder = {}
  for (const [i, location] of foldersIn('sseByLocation', sseByLocation).entries()) {
    const url = urlOf(location)
    const encryption = checked(sseByLocation[i], ` of ${url}`)
    if (!encryption) throw new Error(`${url} in sseByLocation has no sseType.`)
    if (url in own) throw new Error(`${url} is in sseByLocation twice. Remove one.`)
    if (!urls.some((each) => holds(each, url) || holds(url, each)))
      throw new Error(`${url} in sseByLocation is in no warehouse or data location. They are ${urls.join(', ')}.`)
    own[url] = encryption
  }
  const usual = checked(props)
  // The longest folder counts, so the default must not hide what a whole bucket was given.
  const others = urls.filter((url) => !Object.keys(own).some((each) => holds(each, url)))
  const all = { ...(usual && Object.fromEntries(others.map((url) => [url, usual]))), ...own }
  return Object.keys(all).length > 0 ? all : undefined
}

const holds = (folder: string, location: string): boolean => pathBelow(folder, location) !== undefined

export function sseKeysOf({ sseKey, sseByLocation = [] }: SseProps): IKey[] {
  return [sseKey, ...sseByLocation.map((each) => each.sseKey)].filter((key) => key !== undefined)
}
