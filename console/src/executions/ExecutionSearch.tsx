import { useQuery } from "@tanstack/react-query";
import { ListChecks } from "lucide-react";
import { useMemo } from "react";

import { call, isWrongMachineType } from "../api/client";
import type { ExecutionFilter, SearchExecutionsResponse } from "../api/generated";
import { REFRESH_MS } from "../api/hooks";
import { useUrlQuery } from "../app/paths";
import { HistorySwitch } from "../express/HistorySwitch";
import { useHistorySetting } from "../express/useHistorySetting";
import { BulkDialog } from "../jobs/BulkDialog";
import { machineOf } from "../lib/arn";
import { formatDate } from "../lib/format";
import { useDebounced } from "../lib/hooks";
import type { Options } from "../ui/controls";
import { DialogButton } from "../ui/Dialog";
import { Loaded, Notice } from "../ui/feedback";
import { Pager, usePaging } from "../ui/Table";
import { ExecutionTable } from "./ExecutionTable";
import { filterAsOfNow, readSearch } from "./filter";
import { Filters } from "./Filters";
import { NoMatches } from "./NoMatches";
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

/** The server refuses to search an Express machine that keeps no history and has none. */
function emptyIfNothingIsKept(error: unknown): SearchExecutionsResponse {
  if (isWrongMachineType(error)) return { executions: [] };
  throw error;
}

interface Props {
  machineArn: string | undefined;
  isExpress: boolean;
  /** With these, the user chooses among them. */
  machines?: Options;
  /** What the list may leave out. */
  note?: string | false;
}

export function ExecutionSearch({ machineArn, isExpress, machines, note }: Props) {
  const history = useHistorySetting(isExpress && machineArn ? machineOf(machineArn) : undefined);
  const parameters = useUrlQuery();
  const search = useMemo(() => readSearch(parameters, machineArn), [parameters, machineArn]);
  const problems = Object.values(search.problems);
  const paging = usePaging();
  const subject = JSON.stringify(search);
  const isTyping = useDebounced(subject, TYPING_PAUSE_MS) !== subject;
  // No rows are kept from the filter before, since they could be taken for this one's.
  const query = useQuery({
    queryKey: ["search", subject, paging.token],
    queryFn: ({ signal }) =>
      fillPage(filterAsOfNow(search), paging.token, signal).catch(emptyIfNothingIsKept),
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
        ) : (
          <NoMatches
            history={history}
            status={search.filter.status}
            isFiltered={isFiltered || !!paging.token}
            hasMore={!!nextToken}
          />
        )}
        <Pager paging={paging} nextToken={nextToken}>
          {searchedTo !== undefined && `Back to ${formatDate(searchedTo)}`}
        </Pager>
      </>
    );
  }

  return (
    <div className="stack">
      {history && !history.isLoading && <HistorySwitch setting={history} />}
      <div className="row filter-bar">
        <Filters machines={machines} search={search} />
        {!isExpress && (
          <DialogButton
            label="Act on all matches"
            icon={ListChecks}
            disabled={rows.length === 0 || search.filter.status === "SUCCEEDED"}
          >
            {(close) => <BulkDialog search={search} onClose={close} />}
          </DialogButton>
        )}
      </div>
      {note && <small>{note}</small>}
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
