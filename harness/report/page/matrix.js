// Tests against the values of one dimension.

import { el, GLYPHS, rank, shortName, table, text } from "./base.js";
import { linkTo } from "./cell.js";
import { dimensionKeys } from "./filters.js";
import { choose } from "./view.js";

/** More cells than this in one place are counted instead of drawn. */
const MOST_MARKS = 4;

/** @param {Cell[]} cells @param {number} axis A position in `page.dimensions`. */
export function matrix(cells, axis) {
  const column = (/** @type {Cell} */ cell) => cell.values[axis] ?? "none";
  const columns = [...new Set(cells.map(column))].sort();
  // Grouping keeps the order, so the tests with the worst cells come first.
  const worstFirst = cells.toSorted((a, b) => rank(a) - rank(b));
  const rows = [...Map.groupBy(worstFirst, (cell) => cell.test).values()];
  return table(["Test", ...columns], rows, 20, (row) => {
    const places = Map.groupBy(row, column);
    const test = text(row[0].test);
    const narrow = () => choose({ search: `${test}[` });
    const name = el(
      "button",
      { type: "button", id: `test-${row[0].test}`, className: "link", title: test, onclick: narrow },
      shortName(row[0]),
    );
    return [name, ...columns.map((value) => marks(places.get(value) ?? [], axis))];
  });
}

/** @param {Cell[]} cells Of one test and one column. @param {number} axis */
function marks(cells, axis) {
  if (cells.length <= MOST_MARKS) {
    return cells.map((cell) => {
      const properties = { className: `mark ${cell.outcome}`, ...linkTo(cell) };
      return el("a", properties, GLYPHS[cell.outcome]);
    });
  }
  return [...Map.groupBy(cells, (cell) => cell.outcome)].map(([outcome, [first, ...rest]]) => {
    const filters = { search: `${text(first.test)}[`, [dimensionKeys[axis]]: first.values[axis] ?? "", outcome };
    const properties = { className: `mark ${outcome}`, title: outcome, onclick: () => choose(filters) };
    return el("button", properties, `${GLYPHS[outcome]} ${rest.length + 1}`);
  });
}
