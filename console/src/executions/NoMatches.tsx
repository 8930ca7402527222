import { SearchX } from "lucide-react";

import type { ExecutionStatus } from "../api/generated";
import type { HistorySetting } from "../express/useHistorySetting";
import { Empty } from "../ui/feedback";

interface Props {
  /** Set if the search is of an Express machine. */
  history: HistorySetting | undefined;
  status: ExecutionStatus | undefined;
  isFiltered: boolean;
  hasMore: boolean;
}

/** Why a search shows nothing. For Express, that need not mean that nothing ran. */
export function NoMatches({ history, status, isFiltered, hasMore }: Props) {
  if (history?.kept === "none" && !hasMore) {
    return (
      <Empty icon={SearchX} title="No kept runs to show">
        That does not mean that none ran: the machine's insights count them all. While history is off, only
        runs started in the console are kept.
      </Empty>
    );
  }
  if (history && status === "RUNNING") {
    return (
      <Empty icon={SearchX} title="Running ones cannot be listed">
        An Express run's history is written when it ends.
      </Empty>
    );
  }
  if (history?.kept === "failed" && status === "SUCCEEDED") {
    return (
      <Empty icon={SearchX} title="Successes cannot be listed">
        The machine's insights count them. To list them from now on, keep every run.
      </Empty>
    );
  }
  if (isFiltered) {
    return (
      <Empty icon={SearchX} title={history ? "Nothing that was kept matches" : "Nothing matches"}>
        {hasMore
          ? "Nothing so far. Choose Next to search further back."
          : "Loosen the filters. An error and a state must match in full."}
      </Empty>
    );
  }
  return history ? (
    <Empty title="No runs have been kept yet">
      The next that is kept appears here by itself. The machine's insights count them all.
    </Empty>
  ) : (
    <Empty title="No executions yet">Start one from a state machine's page. It appears here by itself.</Empty>
  );
}
