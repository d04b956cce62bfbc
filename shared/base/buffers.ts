// The size of the buffers that only buy speed: downloads, uploads and caches. They belong to the process, as its memory does.

let share = 1

/** Makes every buffer this fraction of its usual size. Only for firn's own processes, before they begin any work. */
export function scaleBuffers(fraction: number): void {
  share = fraction
}

/** Returns the size, in this process, of a buffer that usually holds so many bytes or entries. */
export function bufferSize(usual: number): number {
  return Math.ceil(usual * share)
}

export function isShortOfMemory(): boolean {
  return share < 1
}
