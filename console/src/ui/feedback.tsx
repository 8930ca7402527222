import type { UseQueryResult } from "@tanstack/react-query";
import {
  CircleAlert,
  Inbox,
  Info,
  LoaderCircle,
  Lock,
  type LucideIcon,
  SearchX,
  TriangleAlert,
} from "lucide-react";
import type { ReactNode } from "react";

import { isDenied, isMissing, isStalePage } from "../api/client";
import { outage } from "../api/connection";
import { setQuery } from "../app/paths";
import { useStore } from "../lib/store";
import { Button, LinkButton } from "./controls";
import { Time } from "./layout";

export function Loading({ label = "Loading" }: { label?: string }) {
  return (
    <p className="loading" role="status">
      <LoaderCircle className="spin" /> {label}…
    </p>
  );
}

export function Empty(props: { icon?: LucideIcon; title: string; children: ReactNode; action?: ReactNode }) {
  const { icon: Icon = Inbox } = props;
  return (
    <div className="empty">
      <Icon />
      <h2>{props.title}</h2>
      <p>{props.children}</p>
      {props.action && <div className="row">{props.action}</div>}
    </div>
  );
}

const NOTICE_ICONS = { info: Info, warning: TriangleAlert, danger: CircleAlert };

export function Notice(props: {
  tone: keyof typeof NOTICE_ICONS;
  title?: string;
  children?: ReactNode;
  action?: ReactNode;
}) {
  const Icon = NOTICE_ICONS[props.tone];
  return (
    <div className={`notice ${props.tone}`} role={props.tone === "danger" ? "alert" : undefined}>
      <Icon />
      <div>
        {props.title && <strong>{props.title}</strong>}
        {props.children}
      </div>
      {props.action}
    </div>
  );
}

const ASK_FOR_ACCESS = "Ask whoever runs this server for access, or sign in as someone else.";

/** Why a change was refused. */
export function ActionError({ error }: { error: Error | null }) {
  if (!error) return null;
  return (
    <Notice tone="danger">
      <p>{error.message}</p>
      {isDenied(error) && ASK_FOR_ACCESS}
    </Notice>
  );
}

/** Why something cannot be shown, and what to do about it. */
export function LoadError({ error, onRetry }: { error: Error; onRetry: () => void }) {
  const detail = <span className="detail">{error.message}</span>;
  if (isDenied(error)) {
    return (
      <Empty icon={Lock} title="You may not see this">
        {ASK_FOR_ACCESS} {detail}
      </Empty>
    );
  }
  if (isMissing(error)) {
    return (
      <Empty icon={SearchX} title="Not found" action={<LinkButton to="/">See the state machines</LinkButton>}>
        Check the address. It may also have been deleted, or have outlived the retention period. {detail}
      </Empty>
    );
  }
  if (isStalePage(error)) {
    const restart = <Button onClick={() => setQuery({ page: undefined })}>Go to the first page</Button>;
    return (
      <Empty icon={SearchX} title="There is no such page" action={restart}>
        The address names a page of some other list.
      </Empty>
    );
  }
  return (
    <Empty
      icon={CircleAlert}
      title="This could not be loaded"
      action={<Button onClick={onRetry}>Try again</Button>}
    >
      {error.message}
    </Empty>
  );
}

/** A query's data, once there is some. If a refresh fails, the data stays, and is marked as old. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}) {
  const { data, error, dataUpdatedAt, isPlaceholderData } = query;
  const isDisconnected = useStore(outage) !== undefined;
  if (error && (data === undefined || isDenied(error) || isMissing(error)))
    return <LoadError error={error} onRetry={() => void query.refetch()} />;
  // An outage has a banner of its own.
  const failure = isDisconnected ? null : (error ?? query.failureReason);
  return (
    <>
      {failure && (
        <div className="stale" role="status">
          <Notice tone="warning">
            {data !== undefined && "This may be out of date. "}
            {data !== undefined && !isPlaceholderData && (
              <>
                It is from <Time at={dataUpdatedAt / 1000} />.{" "}
              </>
            )}
            {failure.message}
          </Notice>
        </div>
      )}
      {data === undefined ? <Loading /> : children(data)}
    </>
  );
}
