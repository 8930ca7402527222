import { ChevronLeft, ChevronRight, ChevronsLeft } from "lucide-react";
import { type ReactNode, useState } from "react";

import { setQuery, useUrlQuery } from "../app/paths";
import { Button } from "./controls";

export interface Column<Row> {
  title: string;
  /** Shown in place of the title. */
  heading?: ReactNode;
  cell: (row: Row) => ReactNode;
  /** "optional" columns go on a narrow window; "actions" hides its title. */
  kind?: "main" | "number" | "optional" | "optional number" | "actions" | "check";
}

interface TableProps<Row> {
  label: string;
  columns: (Column<Row> | false)[];
  rows: Row[];
  keyOf: (row: Row) => string;
}

export function Table<Row>({ label, columns, rows, keyOf }: TableProps<Row>) {
  const shown = columns.filter((column) => column !== false);
  return (
    <div className="table card" role="group" aria-label={label} tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {shown.map(({ title, heading, kind }) => (
              <th key={title} scope="col" className={kind}>
                {heading ?? (kind === "actions" ? <span className="hidden">{title}</span> : title)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {shown.map(({ title, cell, kind }) => (
                <td key={title} className={kind}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export interface Paging {
  token: string | undefined;
  advance: (token: string) => void;
  /** Undefined if the way back is not known, as after a reload. */
  goBack: (() => void) | undefined;
}

/** The current page's token is the URL's `page`. */
export function usePaging(): Paging {
  const { page: token } = useUrlQuery();
  const [cameFrom, setCameFrom] = useState(new Map<string | undefined, string | undefined>());
  return {
    token,
    advance(next) {
      setCameFrom(new Map(cameFrom).set(next, token));
      setQuery({ page: next });
    },
    goBack: cameFrom.has(token) ? () => setQuery({ page: cameFrom.get(token) }) : undefined,
  };
}

export function Pager(props: { paging: Paging; nextToken: string | undefined; children?: ReactNode }) {
  const { paging, nextToken } = props;
  if (!paging.token && !nextToken) return null;
  return (
    <nav className="row spread" aria-label="Pages">
      <span className="muted">{props.children}</span>
      <div className="row">
        <Button
          isSmall
          icon={ChevronsLeft}
          disabled={!paging.token}
          onClick={() => setQuery({ page: undefined })}
        >
          First
        </Button>
        <Button isSmall icon={ChevronLeft} disabled={!paging.goBack} onClick={paging.goBack}>
          Previous
        </Button>
        <Button isSmall disabled={!nextToken} onClick={() => nextToken && paging.advance(nextToken)}>
          Next <ChevronRight />
        </Button>
      </div>
    </nav>
  );
}

/** A table of rows that are all at hand, a page at a time. */
export function PagedTable<Row>({ rows, pageSize = 25, ...table }: TableProps<Row> & { pageSize?: number }) {
  const paging = usePaging();
  const start = Number(paging.token) < rows.length ? Number(paging.token) : 0;
  const end = Math.min(start + pageSize, rows.length);
  return (
    <>
      <Table {...table} rows={rows.slice(start, end)} />
      <Pager paging={paging} nextToken={end < rows.length ? String(end) : undefined}>
        {start + 1} to {end} of {rows.length}
      </Pager>
    </>
  );
}
