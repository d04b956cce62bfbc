import { html } from './html.ts'

export const STYLE = html`<style>
:root { color-scheme: light dark; --page: #f4f6f9; --card: #fff; --ink: #1b2430; --soft: #5a6675; --line: #dfe4ea;
  --small: #d9822b; --good: #2b7bb9; --large: #8659b5; --deletes: #c23b4b; --well: #1f7a4d; --work: #9a5410 }
@media (prefers-color-scheme: dark) {
  :root { --page: #11161d; --card: #1a212b; --ink: #e6ebf1; --soft: #9aa7b6; --line: #303a47; --well: #5cc896; --work: #f0a85c }
}
* { box-sizing: border-box }
body { max-width: 1120px; margin: 0 auto; padding: 20px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 22px }
h2 { margin: 0; font-size: 18px }
h3 { margin: 0 0 8px; font-size: 14px }
a { color: inherit }
h2, td, dd, li { unicode-bidi: plaintext }
footer, dt, th, .note { color: var(--soft) }
section { margin: 16px 0; padding: 18px 20px; border: 1px solid var(--line); border-radius: 10px; background: var(--card) }
.title { display: flex; gap: 12px; align-items: baseline; justify-content: space-between }
.verdict { flex: none; padding: 1px 10px; border: 1px solid; border-radius: 12px; color: var(--work); font-weight: 600 }
.verdict.healthy { color: var(--well) }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(490px, 100%), 1fr)); gap: 18px 32px; margin-top: 16px }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 2px 14px; margin: 0 }
dd { margin: 0 }
ul { margin: 0 0 8px; padding-left: 18px }
p { margin: 4px 0 }
code { font-weight: 600 }
.scroll { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 3px 0 3px 12px; border-bottom: 1px solid var(--line); font-weight: 400; text-align: right; white-space: nowrap }
th:first-child, td:first-child { min-width: 9em; padding-left: 0; text-align: left; white-space: normal }
td.chart { width: 20%; min-width: 70px }
.bar { display: flex; height: 11px }
.legend i { display: inline-block; width: 10px; height: 10px; margin: 0 5px 0 12px }
.legend i:first-child { margin-left: 0 }
.small { background: var(--small); fill: var(--small) }
.good { background: var(--good); fill: var(--good) }
.large { background: var(--large); fill: var(--large) }
.deletes { background: var(--deletes) }
svg { width: 100%; max-width: 560px }
svg text { fill: var(--soft); font-size: 10px; text-anchor: middle }
svg text.count { fill: var(--ink); font-size: 12px }
svg line { stroke: var(--line) }
</style>`
