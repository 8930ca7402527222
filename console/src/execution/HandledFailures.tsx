// Failures that a Catch took or a Map tolerated. What is around them succeeds, and would otherwise hide them.
import { useState } from "react";

import { plural } from "../lib/format";
import { Section } from "../ui/Code";
import { Button } from "../ui/controls";
import { StatusIcon } from "../ui/Status";
import type { Revision } from "./revisions";
import { selectVisit } from "./selection";
import { handledIn, placeOf, type Visit } from "./trace";

const FIRST_FAILURES = 10;

export function handledNote({ lanes }: Visit): string | undefined {
  const count = handledIn(lanes.values()).length;
  return count > 0 ? `${plural(count, "failure")} inside` : undefined;
}

export function HandledFailures({ visits, revision }: { visits: Visit[]; revision: Revision }) {
  const [shownCount, setShownCount] = useState(FIRST_FAILURES);
  if (visits.length === 0) return null;
  return (
    <Section title={`${plural(visits.length, "failure")} caught or tolerated`}>
      <ul className="failures">
        {visits.slice(0, shownCount).map((visit) => (
          <li key={visit.id}>
            <button type="button" className="row tight" onClick={() => selectVisit(visit, revision)}>
              <StatusIcon status={visit.status} />
              <span>{placeOf(visit)}</span>
              <code className="clipped">{visit.failure?.error}</code>
            </button>
          </li>
        ))}
      </ul>
      {visits.length > shownCount && (
        <Button isSmall onClick={() => setShownCount(shownCount * 4)}>
          Show more
        </Button>
      )}
    </Section>
  );
}
