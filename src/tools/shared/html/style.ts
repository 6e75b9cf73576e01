export const STYLE = `
:root { --ink: #17212e; --soft: #566273; --line: #dfe4eb; --edge: #c5cdd8; --paper: #f5f7fa; --card: #fff; --code: #edf0f5;
  --link: #24609c; --blue: #3f7fbf; --green: #14703f; --mark: #99122b; }
.good { --tone: #14703f; --tint: #e2f4e9; }
.error { --tone: #b01e32; --tint: #fde9eb; }
.warning { --tone: #8a5200; --tint: #fdf0d5; }
.note { --tone: #4a5a70; --tint: #e9edf3; }
@media screen and (prefers-color-scheme: dark) {
  :root { --ink: #e4e9f0; --soft: #a3afbf; --line: #2e3947; --edge: #4a5868; --paper: #10161e; --card: #19212c; --code: #27313f;
    --link: #86b9ee; --blue: #5b9bd9; --green: #6fd39b; --mark: #ff97a5; }
  .good { --tone: #6fd39b; --tint: #143323; }
  .error { --tone: #ff97a5; --tint: #3d1a21; }
  .warning { --tone: #f2bd62; --tint: #3a2c12; }
  .note { --tone: #b4c1d3; --tint: #263140; }
  .map img, .legend svg { filter: brightness(.8); }
}
* { box-sizing: border-box; margin: 0; print-color-adjust: exact; }
[hidden] { display: none !important; }
body { max-width: 1200px; margin: auto; padding: 28px 24px; background: var(--paper); color: var(--ink);
  font: 15px/1.5 system-ui, "Segoe UI", Roboto, sans-serif; overflow-wrap: anywhere; }
code, pre, td.name { font: 13px/1.5 ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; white-space: pre-wrap;
  unicode-bidi: isolate; }
code { padding: 1px 5px; border-radius: 4px; background: var(--code); }
pre { margin-top: 6px; padding: 8px 10px; border-radius: 6px; background: var(--code); }
.whole { white-space: nowrap; }
h1 { margin-bottom: 10px; font-size: 20px; letter-spacing: -.01em; }
h2 { font-size: 19px; }
h3 { font-size: 15px; font-weight: 600; }
header { display: flex; flex-wrap: wrap; align-items: baseline; gap: 4px 14px; margin-bottom: 12px; }
header p, footer, .legend, .checklist p, .accept, output, small, thead { color: var(--soft); }
nav { display: flex; flex-wrap: wrap; gap: 2px 16px; margin-left: auto; }
a { color: var(--link); text-decoration: none; }
a:hover { text-decoration: underline; }
section, footer { margin-top: 30px; }
footer { font-size: 13px; }
.card { min-width: 0; padding: 16px 20px; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 480px), 1fr)); gap: 16px; }
.wide, .wide + :last-child { grid-column: 1 / -1; }
:target { scroll-margin-top: 12px; }
li:target { outline: 2px solid var(--blue); outline-offset: 4px; border-radius: 2px; }

.banner { display: grid; grid-template-columns: auto minmax(0, 1fr); align-items: center; gap: 2px 18px; margin-bottom: 12px;
  padding: 18px 24px; border-radius: 10px; background: var(--tint); }
.summary { grid-column: 2; margin-top: 8px; }
.summary ul { columns: 2 380px; padding: 0; list-style: none; }
.summary li { display: flex; gap: 8px; break-inside: avoid; }
.summary li > span { flex: none; width: 14px; color: var(--tone); font-weight: 700; }
.summary a { color: inherit; text-decoration: underline var(--edge); text-underline-offset: 3px; }
.banner h2 { color: var(--tone); font-size: 26px; line-height: 1.25; }
.sign { grid-row: span 2; width: 52px; border-radius: 50%; background: var(--tone); color: var(--card); font-size: 26px;
  font-weight: 700; line-height: 52px; text-align: center; }
.badge { display: inline-block; padding: 2px 10px; border-radius: 99px; background: var(--tint); color: var(--tone);
  font-size: 13px; font-weight: 600; white-space: nowrap; }

.checklist, .findings, .steps, .excused { padding-block: 2px; list-style: none; }
.checklist li, .finding, .steps li, .excused li { display: grid; grid-template-columns: 124px minmax(0, 1fr); align-items: start; gap: 6px 16px;
  padding: 11px 0; break-inside: avoid; }
.checklist li + li, .steps li + li, .excused li + li, .finding:not([hidden]) ~ .finding { border-top: 1px solid var(--line); }
.checklist .badge { justify-self: start; }
.checklist p, .fix { font-size: 14px; }
.accept, .accept code { font-size: 12px; }
.finding, .steps li, .excused li { grid-template-columns: 250px minmax(0, 1fr); padding: 14px 0; }
.fix, .finding p, .steps p, .excused p { white-space: pre-wrap; }
:is(.finding, .steps, .excused) p + p { margin-top: 5px; }
.steps .fix + p:not(.more) { margin-top: 12px; }
.steps h3 { margin-top: 4px; }
.plan * + h3 { margin-top: 12px; }
.more, .finding small { font-size: 13px; }
.finding small { display: block; margin-top: 4px; }
.finding b { font-weight: 600; }
:is(.finding, .excused) div > .place { display: table; margin-top: 6px; }
.keys code { display: inline-block; margin-bottom: 3px; }
.fix b { margin-right: 4px; color: var(--green); }
.findings:not(:has(.finding:not([hidden])))::after { content: "No finding fits this filter."; display: block; padding: 14px 0; }
.filters { display: flex; flex-wrap: wrap; align-items: center; gap: 8px; margin-bottom: 12px; }
.filters label { padding: 5px 12px; cursor: pointer; accent-color: var(--tone); }
.filters label input { vertical-align: -2px; }
select, #search { max-width: 100%; height: 34px; padding: 0 10px; border: 1px solid var(--edge); border-radius: 7px;
  background: var(--card); color: inherit; font: inherit; }
#search { flex: 1 1 220px; }

table { width: 100%; margin-top: 6px; border-collapse: collapse; font-size: 14px; }
th, td { padding: 5px 0 5px 14px; text-align: left; }
thead th, .number, .list td:not(.name) { overflow-wrap: normal; }
tr > :first-child { padding-left: 0; }
th { font-weight: 500; }
thead { font-size: 13px; }
thead + tbody td { border-top: 1px solid var(--line); }
td.name { min-width: 140px; }
.number { white-space: nowrap; text-align: right; font-variant-numeric: tabular-nums; }

.switch { display: flex; margin-left: auto; padding: 3px; border-radius: 8px; background: var(--line); }
.switch label { padding: 2px 14px; border-radius: 6px; font-size: 14px; cursor: pointer; }
.switch label:has(:checked) { background: var(--card); font-weight: 600; }
.switch label:has(:focus-visible) { outline: 2px solid var(--blue); }
.switch input { position: absolute; opacity: 0; }
.by-bytes + .by-keys, #balance:has([value=keys]:checked) .by-bytes { display: none; }
#balance:has([value=keys]:checked) .by-keys { display: block; }
.panel { position: relative; padding-bottom: 26px; break-inside: avoid; }
.skew { color: var(--soft); }
.skew b { color: var(--ink); font-size: 22px; }
.bars th, .bars td { padding-block: 2px; line-height: 1.2; }
.bars th { min-width: 112px; }
.bars small { display: block; font-size: 11px; font-weight: 400; }
.bar { width: 100%; }
.bar svg { display: block; width: 100%; min-width: 24px; height: 24px; overflow: visible; fill: var(--blue); }
.bar .over { fill: #e2622b; }
.bar line { stroke: var(--ink); stroke-dasharray: 3 2; }
.map { position: relative; margin-top: 14px; }
.map img { display: block; width: 100%; height: auto; outline: 1px solid var(--line); image-rendering: pixelated; cursor: crosshair; }
.map svg { position: absolute; inset: 0; overflow: visible; pointer-events: none; }
.map circle { fill: none; stroke: #99122b; stroke-width: .9; }
.map text { fill: #99122b; stroke: #fff; stroke-width: 1.2; paint-order: stroke; font-size: 6px; font-weight: 700; }
.marked { margin-top: 10px; padding-left: 20px; font-size: 13px; }
.marked ::marker { color: var(--mark); font-weight: 700; }
output { position: absolute; right: 20px; bottom: 4px; font-size: 13px; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 12px; margin-top: 10px; font-size: 13px; }
.legend svg { width: 12px; height: 12px; margin-right: 5px; vertical-align: -1px; outline: 1px solid var(--line); }

@media (max-width: 700px) {
  body { padding: 16px 12px; }
  nav { margin-left: 0; }
  .card { padding-inline: 14px; }
  .banner { gap: 6px 10px; padding: 14px; }
  .banner > p, .summary { grid-column: 1 / -1; margin: 0; font-size: 14px; }
  .sign { grid-row: auto; width: 34px; font-size: 18px; line-height: 34px; }
  .checklist li, .finding, .steps li, .excused li { grid-template-columns: minmax(0, 1fr); }
  .bars td { padding-left: 8px; }
  .list thead, .list td:empty { display: none; }
  .list tr { display: flex; flex-wrap: wrap; gap: 0 14px; padding: 6px 0; border-top: 1px solid var(--line); }
  .list tbody td { padding: 0; border: 0; }
  .list td:first-child, .list td.name { flex-basis: 100%; }
  .list td::before { content: attr(data-title) " "; color: var(--soft); font: 12px system-ui, sans-serif; }
}
@media (scripting: none) { .filters { display: none; } }
@media print {
  body { padding: 0; background: none; }
  nav, .filters, .switch, .accept { display: none; }
  header { break-after: avoid; }
  #balance .panel :is(.by-bytes, .by-keys) { display: block !important; margin-bottom: 10px; }
}
`;
