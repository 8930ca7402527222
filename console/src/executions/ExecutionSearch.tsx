import { useQuery } from "@tanstack/react-query";
import { ListChecks, SearchX } from "lucide-react";
import { useMemo } from "react";

import { call } from "../api/client";
import type { ExecutionFilter, SearchExecutionsResponse } from "../api/generated";
import { REFRESH_MS } from "../api/hooks";
import { useUrlQuery } from "../app/paths";
import { BulkDialog } from "../jobs/BulkDialog";
import { formatDate } from "../lib/format";
import { useDebounced } from "../lib/hooks";
import type { Options } from "../ui/controls";
import { DialogButton } from "../ui/Dialog";
import { Empty, Loaded, Notice } from "../ui/feedback";
import { Pager, usePaging } from "../ui/Table";
import { ExecutionTable } from "./ExecutionTable";
import { filterAsOfNow, readSearch } from "./filter";
import { Filters } from "./Filters";
import { useSelection } from "./selection";
import { SelectionBar } from "./SelectionBar";

const PAGE_SIZE = 50;
const REQUESTS_PER_PAGE_MAX = 20;
const TYPING_PAUSE_MS = 200;

/** The server bounds the work of a request, so filling a page can take several. */
async function fillPage(
  filter: ExecutionFilter,
  token: string | undefined,
  signal: AbortSignal,
): Promise<SearchExecutionsResponse> {
  let page: SearchExecutionsResponse = { executions: [], nextToken: token };
  for (let count = 0; count < REQUESTS_PER_PAGE_MAX; count++) {
    const more = await call(
      "SearchExecutions",
      {
        filter,
        onlyVisible: true,
        nextToken: page.nextToken,
        maxResults: PAGE_SIZE - page.executions.length,
      },
      signal,
    );
    page = { ...more, executions: [...page.executions, ...more.executions] };
    if (!page.nextToken || page.executions.length === PAGE_SIZE) break;
  }
  return page;
}

/** With `machines`, the user chooses among them. */
export function ExecutionSearch({
  machineArn,
  machines,
}: {
  machineArn: string | undefined;
  machines?: Options;
}) {
  const parameters = useUrlQuery();
  const search = useMemo(() => readSearch(parameters, machineArn), [parameters, machineArn]);
  const problems = Object.values(search.problems);
  const paging = usePaging();
  const subject = JSON.stringify(search);
  const isTyping = useDebounced(subject, TYPING_PAUSE_MS) !== subject;
  // No rows are kept from the filter before, since they could be taken for this one's.
  const query = useQuery({
    queryKey: ["search", subject, paging.token],
    queryFn: ({ signal }) => fillPage(filterAsOfNow(search), paging.token, signal),
    enabled: problems.length === 0 && !isTyping,
    refetchInterval: REFRESH_MS,
    gcTime: 0,
  });
  const rows = (query.data?.executions ?? []).flatMap(({ execution, ...facts }) =>
    execution ? [{ ...execution, ...facts }] : [],
  );
  const selection = useSelection(rows);
  const isFiltered = Object.values({ ...filterAsOfNow(search), stateMachineArn: undefined }).some(
    (value) => value !== undefined,
  );

  function results({ executions, nextToken, searchedTo }: SearchExecutionsResponse) {
    return (
      <>
        {executions.length > 0 ? (
          <ExecutionTable rows={rows} selection={selection} showsMachine={!!machines} />
        ) : isFiltered || paging.token ? (
          <Empty icon={SearchX} title="Nothing matches">
            {nextToken
              ? "Nothing so far. Choose Next to search further back."
              : "Loosen the filters. An error and a state must match in full."}
          </Empty>
        ) : (
          <Empty title="No executions yet">
            Start one from a state machine's page. It appears here by itself.
          </Empty>
        )}
        <Pager paging={paging} nextToken={nextToken}>
          {searchedTo !== undefined && `Back to ${formatDate(searchedTo)}`}
        </Pager>
      </>
    );
  }

  return (
    <div className="stack">
      <div className="row filter-bar">
        <Filters machines={machines} search={search} />
        <DialogButton
          label="Act on all matches"
          icon={ListChecks}
          disabled={rows.length === 0 || search.filter.status === "SUCCEEDED"}
        >
          {(close) => <BulkDialog search={search} onClose={close} />}
        </DialogButton>
      </div>
      {problems.length > 0 ? (
        <Notice tone="danger" title="This filter cannot be applied">
          {problems.join("\n")}
        </Notice>
      ) : (
        <Loaded query={query}>{results}</Loaded>
      )}
      <SelectionBar selection={selection} />
    </div>
  );
}
