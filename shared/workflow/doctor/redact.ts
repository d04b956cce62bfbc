// Makes text safe to paste into a bug report. Any server's error may quote the request, so all text goes through here.
import { literal } from '../scope.ts'

const MASK = '***'
/** A shorter secret is masked only as a whole word, or it would garble the rest. */
const LONG_SECRET = 8

const PATTERNS: [RegExp, string][] = [
  // A URL's user and password, and its query, which is where a signed URL has its signature.
  [/([a-z][a-z\d+.-]*:\/\/)[^\s/]*@/gi, `$1${MASK}@`],
  [/(https?:\/\/[^\s?"']*)\?[^\s"')]+/gi, `$1?${MASK}`],
  [/\b(Bearer|Basic) [\w.~+/=-]{8,}/g, `$1 ${MASK}`],
  [
    /((?:signature|credential|token|password|secret|secret-?access-?key)["']?(?:=|:(?=\S)|": ?)["']?)(?!id:secret)[^\s&"',;)]+/gi,
    `$1${MASK}`,
  ],
  [/\beyJ[\w-]+\.[\w-]+\.[\w-]*/g, MASK],
  [/\b(?:AKIA|ASIA|AROA|AIDA)[A-Z\d]{12,}/g, MASK],
  // A denial names the caller, and a user's or a session's name is often a person's.
  [/(:assumed-role\/[^\s/]+\/|:(?:federated-)?user\/)[\w+=,.@/-]+/g, `$1${MASK}`],
  // An account id, but not the end of a UUID that happens to have no letter.
  [/(?<![\dA-Za-z]|[\da-f]{4}-[\da-f]{4}-[\da-f]{4}-)\d{12}(?!\d)/g, '<account>'],
]

function spellingsOf(secret: string): string[] {
  if (secret.length < LONG_SECRET) return [secret]
  return [
    secret,
    encodeURIComponent(secret),
    JSON.stringify(secret).slice(1, -1),
    Buffer.from(secret).toString('base64'),
  ]
}

/** Returns a function that masks these secrets, whatever looks like one, and account ids. */
export function redactor(secrets: (string | undefined)[]): (text: string) => string {
  const known = secrets
    .flatMap((secret) => (secret?.trim() ? spellingsOf(secret.trim()) : []))
    .sort((a, b) => b.length - a.length)
    .map((secret): [RegExp, string] => [
      new RegExp(secret.length < LONG_SECRET ? `(?<!\\w)${literal(secret)}(?!\\w)` : literal(secret), 'g'),
      MASK,
    ])
  return (text) => [...known, ...PATTERNS].reduce((masked, [pattern, mask]) => masked.replace(pattern, mask), text)
}
