import { Link } from "wouter";

import type { Queue } from "../api/generated";
import { paths, withQuery } from "../app/paths";
import { formatAtLeast } from "../lib/format";
import { KINDS } from "../queues/kinds";
import { Section } from "../ui/Code";
import { Table } from "../ui/Table";

const QUEUES_SHOWN_MAX = 8;

/** What the backlog waits for, the largest share first. */
export function Backlog(props: { unclaimed: number; queues: Queue[]; isPartial: boolean }) {
  const busy = props.queues
    .filter(({ kind, waiting }) => kind !== "ACTIVITY" && waiting > 0)
    .sort((one, other) => other.waiting - one.waiting);
  const others = busy.slice(QUEUES_SHOWN_MAX).reduce((sum, { waiting }) => sum + waiting, 0);
  const rows = [
    { key: "unclaimed", reason: "A worker node to claim them", count: props.unclaimed },
    ...busy.slice(0, QUEUES_SHOWN_MAX).map(({ kind, name, waiting }) => ({
      key: `${kind} ${name}`,
      reason: (
        <p>
          {KINDS[kind].waitsFor} <Link href={withQuery(paths.queues, { find: name })}>{name}</Link>
        </p>
      ),
      count: waiting,
    })),
    { key: "others", reason: <Link href={paths.queues}>Other queues</Link>, count: others },
  ].filter(({ count }) => count > 0);
  if (rows.length === 0) return null;
  return (
    <Section title="Backlog">
      <Table
        label="Backlog"
        rows={rows}
        keyOf={({ key }) => key}
        columns={[
          { title: "How many", kind: "number", cell: ({ count }) => formatAtLeast(count, props.isPartial) },
          { title: "Waiting for", cell: ({ reason }) => reason },
        ]}
      />
    </Section>
  );
}
