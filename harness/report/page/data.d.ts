// The data that src/html/data.rs writes into the page.

type Outcome = "passed" | "flaky" | "failed" | "error" | "skipped" | "quarantined" | "running";
/** A position in `Page.texts`. */
type TextId = number;
/** Since the start of the first run. */
type Seconds = number;

interface Page {
  verdict: string;
  exit: number;
  name: string;
  target: "local" | "emulated" | "aws";
  suites: string[];
  started: string;
  seconds: Seconds;
  earlier_runs: number;
  caveats: string[];
  gaps: string[];
  expired: string[];
  leaks: string[];
  clean: string[];
  notes: string[];
  dimensions: string[];
  groups: Group[];
  cells: Cell[];
  resources: Resource[];
  prices: Record<string, number>;
  texts: string[];
}

interface Group {
  outcome: Outcome;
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
  blame: [who: string, cause: string] | null;
  owner: string | null;
  ticket: string | null;
  is_partial: boolean;
  hours: Record<string, Hours>;
  metrics: Metric[];
  commands: string[];
  notes: string[];
  attempts: Attempt[];
}

interface Hours {
  unreserved: number;
  held: number;
  seated: number;
}

interface Metric {
  now: {
    name: string;
    value: number;
    unit: string;
    better: "lower" | "higher" | null;
    limit: number | null;
    tolerance: number | null;
    baseline: number | null;
  };
  past: [started: string, value: number, passed: boolean][];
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
  region: string;
  held: [type: string, hours: Hours] | null;
  cell: number | null;
  times: [asked: Seconds, ready: Seconds, removing: Seconds, gone: Seconds];
  fate: "removed" | "kept" | "in use" | "left behind";
}
