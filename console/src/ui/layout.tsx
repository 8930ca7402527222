import { ChevronRight } from "lucide-react";
import { Fragment, type ReactNode } from "react";
import { Link } from "wouter";

import type { EpochSeconds } from "../api/generated";
import { formatDate, formatDuration, formatNumber, sentenceCase } from "../lib/format";
import { useNow } from "../lib/hooks";
import { CopyButton } from "./controls";
import { type Status, StatusIcon, toneOf } from "./Status";

interface PageProps {
  title: string;
  /** The pages above this one, as labels and paths. */
  trail?: [string, string][];
  badge?: ReactNode;
  arn?: string;
  actions?: ReactNode;
  /** Takes the whole window, and scrolls inside. */
  isFull?: boolean;
  children: ReactNode;
}

export function Page({ title, trail, badge, arn, actions, isFull, children }: PageProps) {
  return (
    <div className={isFull ? "page full" : "page"}>
      <title>{`${title} · Stepwell`}</title>
      <div className="page-head">
        <div className="page-title">
          {trail && (
            <nav aria-label="Breadcrumbs">
              {trail.map(([label, to]) => (
                <Fragment key={to}>
                  <Link href={to}>{label}</Link>
                  <ChevronRight />
                </Fragment>
              ))}
            </nav>
          )}
          <h1>{title}</h1>
          {badge}
          {arn && <CopyButton text={arn} label="Copy the ARN" />}
        </div>
        <div className="row">{actions}</div>
      </div>
      {children}
    </div>
  );
}

/** Labels with their values. Those with no value are left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  const present = Object.entries(facts).filter(
    ([, value]) => value !== undefined && value !== false && value !== "",
  );
  return (
    <dl className="facts">
      {present.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Time({ at }: { at: EpochSeconds | undefined }) {
  if (at === undefined) return null;
  const utc = new Date(Math.round(at * 1000)).toISOString();
  return (
    <time dateTime={utc} title={utc}>
      {formatDate(at)}
    </time>
  );
}

/** Counts on while there is no end. */
export function Duration({ from, to }: { from: EpochSeconds | undefined; to: EpochSeconds | undefined }) {
  const now = useNow(to === undefined);
  return from === undefined ? null : <span className="figure">{formatDuration((to ?? now) - from)}</span>;
}

interface StatProps {
  label: string;
  value: string;
  /** The page that has what it counts. */
  to?: string;
  isAlarming?: boolean;
  children?: ReactNode;
}

export function Stat({ label, value, to, isAlarming, children }: StatProps) {
  return (
    <div className="card stat" role="group" aria-label={label}>
      <span className="muted">{label}</span>
      <strong data-tone={isAlarming ? "danger" : undefined}>
        {to ? (
          <Link href={to} aria-label={`${label}: ${value}`}>
            {value}
            <ChevronRight />
          </Link>
        ) : (
          value
        )}
      </strong>
      <small>{children}</small>
    </div>
  );
}

export interface Share {
  status: Status;
  count: number;
  label?: string;
}

/** A bar of `total`, with a key that gives each share's count. */
export function Progress(props: { label: string; done: number; total: number; shares: Share[] }) {
  const { label, done, total, shares } = props;
  return (
    <div className="card progress">
      <div role="progressbar" aria-label={label} aria-valuenow={done} aria-valuemax={Math.max(total, done)}>
        {shares
          .filter(({ status, count }) => count > 0 && !status.startsWith("PENDING"))
          .map(({ status, count }) => (
            <span
              key={status}
              data-tone={toneOf(status)}
              style={{ width: `${(100 * count) / Math.max(total, 1)}%` }}
            />
          ))}
      </div>
      <ul>
        {shares.map(({ status, count, label = sentenceCase(status) }) => (
          <li key={status}>
            <StatusIcon status={status} isLabelled /> {label} <strong>{formatNumber(count)}</strong>
          </li>
        ))}
      </ul>
    </div>
  );
}
