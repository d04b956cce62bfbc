import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { csv, imported, setUp } from './support.ts'

const PEOPLE = 'id int, name string'
const ROWS = [
  ['1', 'Ann'],
  ['2', 'Bo, Jr.'],
]

describe('a file as people save it', () => {
  test.each([
    ['clean', '1,Ann\n2,"Bo, Jr."\n'],
    ['no last line break', '1,Ann\n2,"Bo, Jr."'],
    ['a byte order mark', '\ufeff"id",name\n1,Ann\n2,"Bo, Jr."\n'],
    ['CRLF', 'id,name\r\n1,Ann\r\n2,"Bo, Jr."\r\n'],
    ['mixed line breaks', '1,Ann\r\n2,"Bo, Jr."\n'],
    ['CR', 'id,name\r1,Ann\r2,"Bo, Jr."\r'],
    ['empty lines', '\n\r\nid,name\n\n1,Ann\n  \n2,"Bo, Jr."\n\n'],
    ['another order and case', ' NAME ,Id\nAnn,1\n"Bo, Jr.",2\n'],
    ['all quoted', '"1","Ann" \n"2" ,"Bo, Jr." '],
    ['a separator at each end', 'id,name,\n1,Ann,\n2,"Bo, Jr.",\n'],
    ['the same without a header', '1,Ann,\n2,"Bo, Jr.",\n'],
    ['semicolons, which the header shows', '"id";name\n1;Ann\n2;Bo, Jr.\n'],
    ['two files joined', '\ufeffid,name\n1,Ann\n\ufeffid,name\n2,"Bo, Jr."\n'],
  ])('%s', async (_, text) => expect(await csv(text, PEOPLE)).toEqual(ROWS))

  test.each([
    [{ separator: '\\t' }, '1\tAnn\n2\tBo, Jr.\n'],
    [{ separator: '\\073' }, '1;Ann\n2;Bo, Jr.\n'],
    [{ separator: '||' }, '1||"Ann"\n2||Bo, Jr.\n'],
    [{}, '1\x01Ann\n2\x01Bo, Jr.\n'],
    [{ quote: "'" }, "1,Ann\n2,'Bo, Jr.'\n"],
    [{ quote: 'none', escape: '\\\\' }, '1,Ann\n2,Bo\\, Jr.\n'],
    [{ skipHeaderLines: 2 }, 'A "title\nno,who\n1,Ann\n2,"Bo, Jr."\n'],
    [{ skipHeaderLines: 1 }, 'A title\nname,id\nAnn,1\n"Bo, Jr.",2\n'],
    [{ skipHeaderLines: 1 }, 'name,id\nAnn,1\n"Bo, Jr.",2\n'],
  ])('with %j', async (options, text) => expect(await csv(text, PEOPLE, options)).toEqual(ROWS))

  test.each([{ separator: '' }, { separator: '"' }, { quote: 'ab' }, { escape: ',' }, { skipHeaderLines: -1 }])(
    '%j is refused at once',
    (options) => expect(setUp('csv', '', options)).rejects.toMatchObject({ name: 'UsageError' }),
  )
})

test('null and the empty string stay apart', async () => {
  const line = ',"",\\N,"\\N",NULL,""\n'
  const schema = 'a string, b string, c string, d string, e string, f int'
  expect(await csv(line, schema)).toEqual([[null, '', null, '\\N', 'NULL', null]])
  expect(await csv(line, schema, { nullValue: 'NULL' })).toEqual([[null, '', '\\N', '\\N', null, null]])
  expect(await csv(line, schema, { nullValue: '' })).toEqual([[null, null, '\\N', '\\N', 'NULL', null]])
  expect(await csv(',\\N,"",\n', 'a string, b string, c string, d int', { quote: 'none' })).toEqual([
    ['', null, '""', null],
  ])
})

test('a warning says where \\N was taken for null unasked', async () => {
  const warnings = async (options) => (await imported('csv', '1,\\N\n', { schema: PEOPLE, ...options })).warnings
  expect(await warnings({})).toEqual([expect.stringContaining('--quote none')])
  expect([await warnings({ quote: 'none' }), await warnings({ nullValue: '\\N' })]).toEqual([[], []])
})

test("an empty line is a row only in Hive's text of one column", async () => {
  expect((await csv('\na\n\nb\n', 'c string', { quote: 'none' })).flat()).toEqual(['', 'a', '', 'b'])
  expect((await csv('\n\n', 'c string', { quote: 'none' })).flat()).toEqual(['', ''])
  expect(await imported('csv', 'a\n\nb\n', { schema: 'c string' })).toMatchObject({
    rows: [['a'], ['b']],
    warnings: [expect.stringContaining('Empty lines')],
  })
})

describe('a backslash', () => {
  const names = async (text, options) => (await csv(text, PEOPLE, options)).map(([, name]) => name)

  test('escapes where only that is well-formed', async () => {
    expect(await names('1,"a\\\\b,"\n2,"say \\"hi\\""\n3,c\\\\d\n')).toEqual(['a\\b,', 'say "hi"', 'c\\\\d'])
    expect(await names('1,"5\\""\n')).toEqual(['5"'])
  })

  test('is plain text where only that is', async () => {
    expect(await names('1,"C:\\dir\\"\n2,"\\\\host"\n')).toEqual(['C:\\dir\\', '\\\\host'])
    expect(await names('1,"\\\\host"\n2,"say ""hi"""\n')).toEqual(['\\\\host', 'say "hi"'])
  })

  test('needs the option where both are', async () => {
    const text = '1,a\n2,"b\\\\c,"\n'
    await expect(names(text)).rejects.toThrow(/line 2: a backslash .* --escape/)
    expect(await names(text, { escape: '\\' })).toEqual(['a', 'b\\c,'])
    expect(await names(text, { escape: 'none' })).toEqual(['a', 'b\\\\c,'])
  })

  test('is settled by a record many blocks later', async () => {
    const found = await names(`1,"b\\\\c,"\n${'2,filler\n'.repeat(20_000)}3,"\\"x"\n`)
    expect([found[0], found.at(-1), found.length]).toEqual(['b\\c,', '"x', 20_002])
  })
})

describe('any strings come back', () => {
  const string = fc.string({ unit: fc.constantFrom(...'"\\,\n\r _Né😀a\ufeff'), maxLength: 5 })
  const tables = fc.array(fc.tuple(fc.option(string), fc.option(string)), { minLength: 1, maxLength: 4 })
  const quoted = (escaped) => (cell) =>
    cell === null ? '' : /^$|[",\r\n]|^\\N$/.test(cell) ? `"${escaped(cell)}"` : cell
  const spellings = {
    rfc: [quoted((cell) => cell.replaceAll('"', '""')), { escape: '"' }],
    spark: [quoted((cell) => cell.replace(/["\\]/g, '\\$&')), { escape: '\\' }],
    hive: [
      (cell) => cell?.replace(/[,\\\n]/g, '\\$&').replaceAll('\r', '\\r') ?? '\\N',
      { escape: '\\', quote: 'none' },
    ],
  }
  const schema = 'n int, a string, b string'
  const numbered = (rows) => rows.map((row, i) => [String(i), ...row])
  const textOf = (rows, spell, end = '\n') => rows.map((row) => row.map(spell).join() + end).join('')

  test.each(Object.keys(spellings))('from %s, wherever blocks end', async (name) => {
    const [spell, options] = spellings[name]
    const rows = numbered(fc.sample(tables, { seed: 3, numRuns: 1000 }).flatMap((table) => Array(8).fill(table).flat()))
    expect(await csv(textOf(rows, spell, '\r\n'), schema, options)).toEqual(rows)
    if (name !== 'hive') expect(await csv(textOf(rows, spell), schema)).toEqual(rows)
  })

  test.each(['rfc', 'spark'])('from small files of %s without the option, or the message asks for it', async (name) => {
    let read = 0
    for (const rows of fc.sample(tables, { seed: 4, numRuns: 250 }).map(numbered)) {
      const found = await csv(textOf(rows, spellings[name][0]), schema).catch((error) => error)
      if (found instanceof Error) expect(found.message).toContain('--escape')
      else expect(found).toEqual(rows)
      if (!(found instanceof Error)) read++
    }
    expect(read).toBeGreaterThan(200)
  })
})

describe('columns', () => {
  test('that the folders give may be in the file or not', async () => {
    const files = ['1,a\n', '2,b,20250201\n', 'dt,name,id\nignored,c,3\n', 'name,id\nd,4\n']
    const rows = await csv(files, `${PEOPLE}, dt date`, { given: { dt: 20120 } })
    expect(rows).toEqual([...'abcd'].map((name, i) => [String(i + 1), name, '2025-02-01']))
    expect(await csv('1,a\n', `dt date, ${PEOPLE}`, { given: { dt: undefined } })).toEqual([[null, '1', 'a']])
  })

  test.each([
    ['1,a,extra\n', 'line 1', 20120],
    ['1,a,2025-02-01\n2,b,2025-02-02\n', 'line 2', 20120],
    ['1,a,\n2,b,2025-02-01\n', 'line 2', undefined],
  ])('without a header, a field too many is not dropped as the column of a folder: %j', async (file, line, dt) => {
    await expect(csv(file, `${PEOPLE}, dt date`, { given: { dt } })).rejects.toThrow(
      new RegExp(`${line}, column dt: .* is not the value that the file's folder gives`),
    )
  })

  test('that a header lacks are null, and its others are left out only if the user listed the columns', async () => {
    expect(await imported('csv', 'name\nAnn\n', { schema: PEOPLE })).toMatchObject({
      rows: [[null, 'Ann']],
      warnings: [expect.stringContaining('no column "id"')],
    })
    const text = 'id,age,name\n1,40,Ann\n'
    await expect(csv(text, PEOPLE)).rejects.toThrow('line 2, column "age": the table has no such column')
    expect(await imported('csv', text, { schema: PEOPLE, leavesOutOthers: true })).toMatchObject({
      rows: [['1', 'Ann']],
      warnings: [expect.stringContaining('"age"')],
    })
  })

  test("are nested as in Hive's text, or as JSON", async () => {
    const schema = 'a array<int>, m map<string,array<int>>, s struct<x:int,y:string>'
    const rows = [
      ['[1, NULL]', '{k=[2, 3], l=NULL}', "{'x': 4, 'y': z}"],
      ['[]', '{}', null],
    ]
    expect(await csv('1\x02\\N\x01k\x032\x043\x02l\x03\\N\x014\x02z\n\x01\x01\\N\n', schema)).toEqual(rows)
    expect(await csv('"[1,null]","{""k"":[2,3],""l"":null}","{""x"":4,""y"":""z""}"\n[],{},\n', schema)).toEqual(rows)
    await expect(csv('1|2,{},\n', schema)).rejects.toThrow('line 1, column a: ')
  })
})

test.each(
  [
    ['1,"a\nb"\n\n2147483648,c\n', '/in/0.csv: line 4, column id: "2147483648" does not fit int: it is out of range'],
    [`${'1,"a\nb"\n'.repeat(20_000)}x,c\n`, 'line 40001, column id'],
    ['1,a\n2\n', "line 2: it has 1 field, and the file's first record has 2"],
    ['1,a\n2,b,c\n', 'line 2: it has 3 fields'],
    ['1,a,\n2,b,c\n', 'line 2: it has more fields'],
    ['1,a,b\n', 'line 1: it has 3 fields, and the schema has 2 columns'],
    ['1,a\n2,"b\n3,c\n', 'line 2: a quote is never closed'],
    ['1,a\n2,"b"c\n', 'line 2: text follows the closing quote'],
    ['1;a\n', "separated by ';' and not ','"],
    ['"1"\t"a"\n', "separated by '\\t'"],
    ['id,nmae\n1,a\n', 'the schema has no column "nmae"'],
    ['no,who\n1,a\n', 'give --skip-header-lines 1'],
    ['id,ID,name\n', 'the name "ID" twice'],
  ].map(([text, message]) => [message, text]),
)('a fault is named: %s', (message, text) => expect(csv(text, PEOPLE)).rejects.toThrow(message))

test('a required column needs a value', () =>
  expect(csv('1,a\n,b\n', 'id int not null, name string')).rejects.toThrow('line 2, column id: it has no value'))
