// The filter as the URL holds it. Whatever cannot be applied is a problem, and never left out.
import type { EpochSeconds, ExecutionFilter } from "../api/generated";

export const STATUSES = ["RUNNING", "SUCCEEDED", "FAILED", "TIMED_OUT", "ABORTED"] as const;

export const BETWEEN = "between";

type Query = Partial<Record<string, string>>;

export interface Search {
  filter: ExecutionFilter;
  /** The filter's `since` is this many seconds before the time at which it is used. */
  lastSeconds: number | undefined;
  /** By the name of the URL's parameter. */
  problems: Query;
}

const ZONED_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/;

const secondsOf = (text: string): EpochSeconds => (ZONED_TIME.test(text) ? Date.parse(text) / 1000 : NaN);

/** A `datetime-local` field's text with this browser's offset, so that a link means the same everywhere. */
export function withZone(local: string): string {
  if (!local) return "";
  const minutes = Math.round(-new Date(local).getTimezoneOffset());
  const digits = (value: number) => String(Math.floor(value)).padStart(2, "0");
  return `${local}${minutes < 0 ? "-" : "+"}${digits(Math.abs(minutes) / 60)}:${digits(Math.abs(minutes) % 60)}`;
}

/** The text for a `datetime-local` field. */
export function inThisZone(zoned: string): string {
  const local = zoned.slice(0, -"+00:00".length);
  // What is being typed stays as it is, whatever it means so far.
  if (withZone(local) === zoned) return local;
  const time = new Date(secondsOf(zoned) * 1000);
  if (Number.isNaN(time.getTime())) return "";
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toISOString().replace(/(:00)?\.\d+Z$/, "");
}

export function readSearch(query: Query, stateMachineArn: string | undefined): Search {
  const { period, field, name, error, state } = query;
  const problems: Query = {};

  const status = STATUSES.find((known) => known === query.status);
  if (query.status && !status) problems.status = `“${query.status}” is not a status.`;

  const [, path, value] = /^\s*([^=\s]+)\s*=\s*(\S.*?)\s*$/.exec(field ?? "") ?? [];
  if (field && !path)
    problems.field = "Write the input field as a path, “=” and a value, such as order.id=7.";

  const lastSeconds = /^[1-9]\d{0,8}$/.test(period ?? "") ? Number(period) : undefined;
  if (period && period !== BETWEEN && !lastSeconds) problems.period = `“${period}” is not a period.`;

  function time(parameter: string, label: string): EpochSeconds | undefined {
    const text = query[parameter];
    if (!text || period !== BETWEEN) return undefined;
    if (!Number.isNaN(secondsOf(text))) return secondsOf(text);
    problems[parameter] = /^[-\d]+T[\d:]+$/.test(text)
      ? `The link's “${label}”, ${text}, has no time zone. Enter it again.`
      : `“${label}” needs a whole date and time.`;
  }
  const [since, until] = [time("from", "From"), time("to", "To")];
  if ((since ?? -Infinity) >= (until ?? Infinity)) problems.to = "“To” must be later than “From”.";

  const inputFields = path && value ? { [path]: value } : undefined;
  const filter = {
    stateMachineArn,
    status,
    since,
    until,
    namePrefix: name,
    error,
    stateName: state,
    inputFields,
  };
  return { filter, lastSeconds, problems };
}

export function filterAsOfNow({ filter, lastSeconds }: Search): ExecutionFilter {
  return lastSeconds ? { ...filter, since: Math.floor(Date.now() / 1000) - lastSeconds } : filter;
}
