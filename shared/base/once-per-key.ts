/** Memoizes an asynchronous function. Callers with the same key share one promise, even one that is rejected. */
export function oncePerKey<T>(compute: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const results = new Map<string, Promise<T>>()
  return (key) => {
    const result = results.get(key) ?? compute(key)
    results.set(key, result)
    return result
  }
}
