// The data that src/html/data.rs writes into the page.

type Outcome = "passed" | "flaky" | "failed" | "error" | "skipped";
/** A position in `Page.texts`. */
type TextId = number;
/** Since the start of the first run. */
type Seconds = number;

interface Page {
  verdict: string;
  exit: number;
  name: string;
  target: "local" | "aws";
  suites: string[];
  started: string;
  seconds: Seconds;
  earlier_runs: number;
  caveats: string[];
  gaps: string[];
  leaks: string[];
  clean: string[];
  notes: string[];
  dimensions: string[];
  groups: Group[];
  cells: Cell[];
  resources: Resource[];
  usage: Record<string, [hours: { unreserved: number; held: number; seated: number }, total: number]>;
  texts: string[];
}

interface Group {
  outcome: Outcome;
  cause: string;
  blame: string;
  summary: string;
  shared: string | null;
  cells: number[];
}

interface Cell {
  id: string;
  test: TextId;
  values: (string | null)[];
  outcome: Outcome;
  trend: "new" | "known" | "fixed" | null;
  since: string | null;
  fault: TextId | null;
  commands: string[];
  notes: string[];
  attempts: Attempt[];
}

interface Attempt {
  from: Seconds;
  to: Seconds;
  place: string;
  outcome: Outcome;
  fault: TextId | null;
  folder: string;
  steps: Step[];
  tail: [text: string, log: TextId] | null;
}

type Step = [
  name: TextId,
  location: TextId,
  depth: number,
  status: Outcome,
  millis: number,
  tries: number,
  log: TextId | null,
];

interface Resource {
  name: string;
  is_reservation: boolean;
  cell: number | null;
  times: [asked: Seconds, ready: Seconds, removing: Seconds, gone: Seconds];
  fate: "removed" | "kept" | "left behind";
}
