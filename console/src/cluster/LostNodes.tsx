import type { LostNode } from "../api/generated";
import { Section } from "../ui/Code";
import { Time } from "../ui/layout";
import { Table } from "../ui/Table";

export function LostNodes({ nodes }: { nodes: LostNode[] }) {
  if (nodes.length === 0) return null;
  return (
    <Section
      title="Lost in the last day"
      aside={<small>Each fell silent without shutting down, and its work was taken over</small>}
    >
      <Table
        label="Lost in the last day"
        rows={nodes}
        keyOf={({ id }) => id}
        columns={[
          { title: "Host", kind: "main", cell: ({ name }) => name },
          { title: "Role", cell: ({ role }) => role },
          { title: "Last seen", cell: ({ lastSeenDate }) => <Time at={lastSeenDate} /> },
          { title: "Version", kind: "optional", cell: ({ version }) => version },
          { title: "Started", kind: "optional", cell: ({ startDate }) => <Time at={startDate} /> },
        ]}
      />
    </Section>
  );
}
