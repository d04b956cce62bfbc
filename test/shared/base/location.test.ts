import fc from 'fast-check'
import { expect, it } from 'vitest'
import { canonicalLocation, compareLocations, joinLocation, nameOf, parentOf } from '../../../shared/base/location.ts'

it.each([
  ['s3a://b/k', 's3://b/k'],
  ['S3N://b/K/', 's3://b/K'],
  ['s3://b/a//%2F+', 's3://b/a//%2F+'],
  ['cosn://b/k', 'cosn://b/k'],
  ['file:/x/%20', '/x/%20'],
  ['file:///x//y/', '/x/y'],
  ['file://localhost/x', '/x'],
  ['file://elsewhere/x', 'file://elsewhere/x'],
  ['file:///', '/'],
])('compares %s as %s', (location, canonical) => {
  expect(canonicalLocation(location)).toBe(canonical)
})

it.each([
  ['s3://b', 'k', 's3://b/k'],
  ['file:/t/metadata', 'v1.json', 'file:/t/metadata/v1.json'],
  ['/', 't', '/t'],
  ['file:///', 't', 'file:///t'],
])('joins %s and %s, and takes them apart again', (folder, name, location) => {
  expect(joinLocation(folder, name)).toBe(location)
  expect([parentOf(`${location}/`), nameOf(`${location}/`)]).toEqual([folder, name])
  expect(joinLocation(`${location}/`, 'a', 'b')).toBe(`${location}/a/b`)
})

it('orders locations as their UTF-8 bytes', () => {
  const text = fc.string({ unit: fc.constantFrom('a', '/', 'é', '\uff5e', '😀', '😁', '𐀀') })
  const agrees = (a, b) => Math.sign(compareLocations(a, b)) === Buffer.compare(Buffer.from(a), Buffer.from(b))
  fc.assert(fc.property(text, text, agrees), { seed: 1, numRuns: 1000 })
})
