// Failures grouped by their cause, and what was fixed.

import { command, count, el, nothing, page, paged, rank, shortName, text, trendTag, why } from "./base.js";
import { cellLink } from "./cell.js";
import { choose, chosen } from "./view.js";

/** @import { Child } from "./base.js" */

function openGroups() {
  return chosen("open").split("-").filter(Boolean);
}

/** @param {Group} group */
function keyOf(group) {
  return String(page.groups.indexOf(group) + 1);
}

/** @param {Cell[]} cells Those that pass the filters. */
export function groupList(cells) {
  const wanted = new Set(cells);
  const membersOf = (/** @type {Group} */ group) =>
    group.cells.map((at) => page.cells[at]).filter((c) => wanted.has(c));
  const news = (/** @type {Cell[]} */ members) => Number(members.some((cell) => cell.trend === "new"));
  const groups = page.groups
    .map((group) => ({ group, members: membersOf(group) }))
    .filter(({ members }) => members.length > 0)
    .sort((a, b) => rank(a.members[0]) - rank(b.members[0]) || news(b.members) - news(a.members));
  const list = el("div", {});
  const lastOpen = groups.findLastIndex(({ group }) => openGroups().includes(keyOf(group)));
  const more = paged(list, groups, Math.max(12, lastOpen + 1), ({ group, members }) => groupCard(group, members));
  const fixed = cells.filter((cell) => cell.trend === "fixed");
  const fixedTitle = `${count(fixed.length, "cell")} failed last time and ${fixed.length > 1 ? "pass" : "passes"} now`;
  return el(
    "div",
    {},
    groups.length > 0 ? [list, more] : nothing("No cell here went wrong."),
    fixed.length > 0 &&
      card("fixed", "passed", fixed, [el("strong", {}, fixedTitle)], [el("span", "tag fixed", "fixed")]),
  );
}

/** @param {Group} group @param {Cell[]} members */
function groupCard(group, members) {
  const fresh = members.filter((cell) => cell.trend === "new").length;
  const [oldest] = members.filter((cell) => cell.since).sort((a, b) => String(a.since).localeCompare(String(b.since)));
  const tests = new Set(members.map((cell) => cell.test)).size;
  const [{ blame, ticket }, all] = [members[0], members.length === 2 ? "both" : `all ${members.length}`];
  const tags = [
    fresh > 0 && el("span", "tag new", fresh < members.length ? `${fresh} new` : "new"),
    oldest ? trendTag(oldest) : null,
    blame && el("span", { className: "tag", title: `cause: ${blame[1]}` }, blame[0]),
    ticket && el("span", "tag", ticket),
    members.length > 1 && group.shared && el("span", "tag shared", `${all} are ${group.shared}`),
    el("small", {}, tests > 1 ? count(tests, "test") : shortName(members[0])),
  ];
  const title = members.every((cell) => why(cell) === why(members[0])) ? why(members[0]).slice(0, 500) : group.summary;
  return card(keyOf(group), group.outcome, members, [el("strong", {}, title)], tags);
}

/** @param {string} key @param {Outcome} outcome @param {Cell[]} members @param {Child[]} title @param {Child[]} tags */
function card(key, outcome, members, title, tags) {
  const number = el("span", "number", String(members.length), el("small", {}, outcome));
  const summary = el("summary", {}, number, el("span", {}, title, el("span", "tags", tags)));
  const details = el("details", `card group ${outcome}`, summary);
  const fill = () => {
    const [first] = members;
    const list = el("ul", {});
    const more = paged(list, members, 10, (cell) => el("li", {}, cellLink(cell), trendTag(cell)));
    const example = first.fault !== null && [el("pre", {}, text(first.fault)), command(first.commands[0])];
    details.append(el("div", {}, example, list, more));
  };
  details.open = openGroups().includes(key);
  if (details.open) fill();
  details.ontoggle = () => {
    if (details.children.length === 1) fill();
    const others = openGroups().filter((other) => other !== key);
    if (details.open !== openGroups().includes(key))
      choose({ open: [...others, ...(details.open ? [key] : [])].join("-") });
  };
  return details;
}
