const tone = (colour: string, ...names: string[]): string =>
  `${names.map((name) => `[data-tone='${name}']`).join(', ')} { --tone: var(--${colour}); }`;

export const STYLES = `
:root {
  color-scheme: light dark;
  --page: #f4f5f7; --card: #fff; --text: #1b2230; --muted: #5b6577; --line: #dde1e8; --edge: #8a94a6;
  --good: #14733f; --warn: #955c00; --bad: #c0262d; --note: #1f5fc4; --copy: #6d3fc7;
  --mono: ui-monospace, 'SF Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --page: #0f131a; --card: #181e28; --text: #e3e8f0; --muted: #9aa5b8; --line: #2c3544; --edge: #6b778c;
    --good: #56cf8b; --warn: #ebb24a; --bad: #ff8585; --note: #7db0ff; --copy: #bda0ff;
  }
}
[data-tone] { --tone: var(--muted); --tint: color-mix(in srgb, var(--tone) 12%, var(--card)); }
${tone('good', 'ok', 'done', 'synced', 'migrated', 'restored', 'made')}
${tone('warn', 'attention', 'incomplete', 'interrupted', 'warning', 'held', 'unmigrated')}
${tone('warn', 'waiting', 'stopped', 'killed', 'to restore', 'unconfirmed')}
${tone('bad', 'error', 'failed', 'blocker', 'orphan', 'wrong-id')}
${tone('note', 'info', 'stamped', 'stranger', 'copy')}
${tone('copy', 'rehearsal')}

* { box-sizing: border-box; }
html { scroll-padding-top: 60px; }
body { margin: 0; background: var(--page); color: var(--text); font: 14px/1.5 system-ui, sans-serif; }
nav {
  position: sticky; top: 0; z-index: 1; display: flex; flex-wrap: wrap; gap: 4px 20px; align-items: center;
  padding: 11px max(20px, 50% - 680px); background: var(--card); border-bottom: 1px solid var(--line);
}
nav a { color: var(--muted); text-decoration: none; }
nav a:hover { color: var(--text); text-decoration: underline; }
nav a.badge { color: var(--tone); }
nav span.badge { margin-left: auto; }
main { max-width: 1400px; margin: auto; padding: 20px 20px 48px; overflow-wrap: anywhere; }
main, .counts { display: grid; grid-template-columns: minmax(0, 1fr); gap: 14px; align-content: start; }
section { padding: 14px 18px; background: var(--card); border: 1px solid var(--line); border-radius: 10px; }
h1 { margin: 0; font-size: 32px; line-height: 1.2; color: var(--tone); }
h2 { margin: 0 0 8px; font-size: 16px; }
h3 { margin: 18px 0 6px; font-size: 14px; }
h2 + h3 { margin-top: 0; }
p { margin: 4px 0; }
small { margin-left: 6px; font-size: 13px; font-weight: 400; color: var(--muted); }
code, dd { font: 12.5px/1.5 var(--mono); }
pre { margin: 6px 0; padding: 7px 12px; background: var(--page); border-radius: 6px; white-space: pre-wrap; }
pre code { user-select: all; }
dl { display: flex; flex-wrap: wrap; gap: 8px 36px; margin: 0; }
dt { font-size: 12px; color: var(--muted); }
dd { margin: 0; }
.muted { color: var(--muted); }
.lead { font-size: 16px; }
.notice { margin: 12px 0 0; padding: 10px 16px; background: var(--tint); border: 1px solid var(--tone); border-radius: 10px; }
.notice b { color: var(--tone); }
.badge {
  display: inline-block; padding: 1px 9px; border-radius: 10px; background: var(--tint); color: var(--tone);
  font: 600 12px/1.5 system-ui, sans-serif; white-space: nowrap;
}
.bar { display: block; width: 100%; height: 8px; background: var(--page); border-radius: 3px; }
.bar rect { fill: var(--tone); }
.foretold { border: 1px dashed var(--copy); }
#side-effects { background: var(--tint); border: 2px solid var(--tone); }
#side-effects .group { background: var(--card); }
dl + .scroll, p + .scroll { margin-top: 10px; }
.counts h2 { display: flex; justify-content: space-between; align-items: baseline; }
.counts big { font-size: 26px; line-height: 1.1; }
.counts p { margin: 10px 0 0; line-height: 1.9; }

.scroll { overflow-x: auto; }
table { width: 100%; min-width: 560px; border-collapse: collapse; }
th, td { padding: 5px 14px 5px 0; text-align: left; border-top: 1px solid var(--line); }
thead th { font-size: 12px; color: var(--muted); border: 0; }
th, .time { white-space: nowrap; }
#timeline table { min-width: 760px; table-layout: fixed; }
#timeline th { width: 130px; }
#timeline td:nth-child(2) { width: 128px; }
#timeline .time { width: 110px; white-space: normal; }
.summary { color: var(--muted); }
.span { position: relative; width: 34%; }
.span svg { position: absolute; inset: 0; width: 100%; height: 100%; }
.span rect { fill: var(--tone); }
#record table { min-width: 960px; }
#record td:not(:last-child) { white-space: nowrap; }
.time { padding-right: 0; text-align: right; font-variant-numeric: tabular-nums; }

summary { cursor: pointer; }
.group { margin-top: 8px; padding: 8px 14px; border: 1px solid var(--line); border-left: 3px solid var(--tone); border-radius: 6px; }
.group > summary code { font-size: 14px; font-weight: 600; }
article { margin-top: 8px; padding-top: 4px; border-top: 1px solid var(--line); }
.subject code { margin-right: 8px; color: var(--muted); }
.subject code:first-child { color: var(--text); font-weight: 600; }
.message, .notice, .listing td { white-space: pre-wrap; }
.related { color: var(--muted); line-height: 1.8; }
.related code { display: inline-block; padding: 0 6px; background: var(--page); border-radius: 4px; }
.more > summary { margin-top: 4px; color: var(--note); }

.controls { display: flex; flex-wrap: wrap; gap: 8px; align-items: center; margin: 4px 0; }
.controls > :first-child { margin: 0 auto 0 0; }
input, select, button {
  padding: 5px 10px; font: inherit; color: inherit; background: var(--card); border: 1px solid var(--edge); border-radius: 6px;
}
input { width: 280px; max-width: 100%; }
button:enabled { cursor: pointer; }
button:disabled { opacity: 0.4; }
.listing table { table-layout: fixed; }
.listing td { vertical-align: baseline; }
.listing th:first-child { width: 120px; }
.listing td:nth-child(2), #objects td:nth-child(n + 3):not(:last-child) { font: 12.5px/1.5 var(--mono); }
#apps th:nth-child(2), #objects th:nth-child(2) { width: 25%; }
#writes td:nth-child(n + 3) { font: 12.5px/1.5 var(--mono); }
#writes th:nth-child(2):not(:last-child) { width: 200px; }
#writes th:nth-child(4) { width: 30%; }
#writes table, #objects table { min-width: 960px; }
#objects th:is(:nth-child(3), :nth-child(4)) { width: 10%; }
#objects th:nth-child(5) { width: 14%; }

@media (min-width: 760px) { .counts { grid-template-columns: none; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); } }
@media print { nav, input, select, button { display: none; } body { background: none; } }
`;
