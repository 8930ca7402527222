import { Network } from "lucide-react";
import { type ComponentProps, useState } from "react";

import { CrashBoundary } from "../app/CrashBoundary";
import { formatNumber } from "../lib/format";
import { Button } from "../ui/controls";
import { Empty } from "../ui/feedback";
import { allStates } from "./definition";
import { Graph } from "./Graph";

const STATES_DRAWN_UNASKED_MAX = 500;

/** A graph that cannot take what is beside it down with it: a huge one is slow to lay out, or fails. */
export function DefinitionGraph(props: ComponentProps<typeof Graph>) {
  const [isWanted, setIsWanted] = useState(false);
  const count = allStates(props.block).length;
  if (count > STATES_DRAWN_UNASKED_MAX && !isWanted) {
    return (
      <Empty
        icon={Network}
        title={`${formatNumber(count)} states`}
        action={<Button onClick={() => setIsWanted(true)}>Draw the graph</Button>}
      >
        Drawing so many can hold up this page for a long time.
      </Empty>
    );
  }
  return (
    <CrashBoundary>
      <Graph {...props} />
    </CrashBoundary>
  );
}
