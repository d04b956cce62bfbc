/** Memoizes an asynchronous function. Callers with the same key share one promise, even one that is rejected. */
export function oncePerKey<T, K = string>(compute: (key: K) => Promise<T>): (key: K) => Promise<T> {
  const results = new Map<K, Promise<T>>()
  return (key) => {
    const result = results.get(key) ?? compute(key)
    results.set(key, result)
    return result
  }
}
