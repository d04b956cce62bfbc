// Decides where row groups and files end. All sizes are bytes of output, measured or projected.

export interface SizeTargets {
  rowGroupBytes: number
  fileBytes: number
}

/** A row group or file grows by up to this share of its target, rather than leave a sliver behind it. */
const STRETCH = 0.2
/** A row group or file that is within this share of its target is full. */
const TOLERANCE = 0.05

/** Returns the size for the next row group of a file that has `written` bytes. */
export function rowGroupTarget({ rowGroupBytes, fileBytes }: SizeTargets, written: number): number {
  const room = fileBytes - written
  // A file that is already full is only taking in the last of the input.
  if (room <= fileBytes * TOLERANCE) return Math.min(rowGroupBytes, fileBytes * STRETCH)
  return room <= rowGroupBytes * (1 + STRETCH) ? room : rowGroupBytes
}

export function isRowGroupFull(target: number, bytes: number, upcoming: number): boolean {
  return bytes >= target * (1 - TOLERANCE) && bytes + upcoming > target * (1 + STRETCH)
}

export function isFileFull({ fileBytes }: SizeTargets, written: number, upcoming: number): boolean {
  return (
    written >= fileBytes * (1 - TOLERANCE) &&
    (upcoming > (fileBytes * STRETCH) / 2 || written > fileBytes * (1 + STRETCH))
  )
}

export interface Offer {
  /** What is left of an input row group. */
  rows: number
  rowBytes: number
  /** Cuts at multiples of this tend to fall between pages. */
  pageRows: number
}

/** Returns how many of the offered rows a row group that has `bytes` should take next. */
export function rowsToTake(target: number, bytes: number, { rows, rowBytes, pageRows }: Offer): number {
  if (bytes + rows * rowBytes <= target * (1 + STRETCH)) return rows
  const fitting = Math.ceil(Math.max(target - bytes, target * TOLERANCE) / rowBytes)
  return Math.min(rows, fitting > pageRows ? fitting - (fitting % pageRows) : fitting)
}
