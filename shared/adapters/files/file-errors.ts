import { FileError, FirnError, MissingFileError, messageOf } from '../../base/errors.ts'
import { RejectedWriteError } from '../rejected-write.ts'

const PROBLEMS: Record<string, string> = {
  EACCES: 'permission denied; run as a user who may use it',
  EPERM: 'the operation is not permitted; check the owner, and that the file system supports hard links',
  EISDIR: 'it is a folder, not a file',
  ENOSPC: 'the disk is full',
  EROFS: 'the file system is read-only',
  EMFILE: 'too many open files; raise the limit (ulimit -n)',
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code
}

export function isAbsent(error: unknown): boolean {
  return codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR'
}

export function problemOf(error: unknown): string {
  return PROBLEMS[codeOf(error) ?? ''] ?? messageOf(error)
}

export function readError(location: string, cause: unknown): FirnError {
  if (cause instanceof FirnError) return cause
  if (isAbsent(cause)) return new MissingFileError(location, { cause })
  return new FileError(location, `cannot read: ${problemOf(cause)}`, { cause })
}

export function writeError(location: string, cause: unknown): FirnError {
  if (cause instanceof FirnError) return cause
  return new RejectedWriteError(location, `cannot write: ${problemOf(cause)}`, { cause })
}
