/** A file that only its maker can see, and that is gone once it is closed. */
export interface SpillFile {
  /** Appends bytes and returns their offset. Calls must not overlap. */
  append(bytes: Uint8Array): Promise<number>
  read(offset: number, length: number): Promise<Uint8Array>
  /** Closes the file, and never throws. */
  close(): Promise<void>
}

/** Room for work that does not fit in memory. */
export interface SpillSpace {
  create(): Promise<SpillFile>
}
