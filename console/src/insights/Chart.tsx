import { type KeyboardEvent, useState } from "react";
import { Link } from "wouter";

import type { EpochSeconds, ExecutionFigures, ExecutionStatus } from "../api/generated";
import { formatPeriod, STEP_COUNT, timeTicks } from "./axes";
import { searchPath } from "./searchPath";

export interface Period {
  from: EpochSeconds;
  to: EpochSeconds;
  figures: ExecutionFigures;
}

export interface Series {
  /** Picks its colour and pattern in the style sheet. */
  id: string;
  label: string;
  /** With a status it is a part of each bar, and leads to the executions with that status. Without, a line. */
  status?: ExecutionStatus;
  valueIn: (figures: ExecutionFigures) => number | undefined;
}

interface Props {
  title: string;
  machineArn: string;
  periods: Period[];
  series: Series[];
  format: (value: number) => string;
  stepFor: (max: number) => number;
  /** Said when there is nothing to draw. */
  blank: string;
}

const percent = (share: number) => `${100 * share}%`;

/** Bars and lines over time. It is one stop for Tab, and the arrows move among its links. */
export function Chart({ title, machineArn, periods, series, format, stepFor, blank }: Props) {
  const [pointedFrom, setPointedFrom] = useState<EpochSeconds>();
  const [focusedFrom, setFocusedFrom] = useState<EpochSeconds>();
  const bars = series.filter(({ status }) => status);
  const lines = series.filter(({ status }) => !status);
  const heightOf = ({ figures }: Period) =>
    Math.max(
      bars.reduce((sum, { valueIn }) => sum + (valueIn(figures) ?? 0), 0),
      ...lines.map(({ valueIn }) => valueIn(figures) ?? 0),
    );
  const step = stepFor(Math.max(0, ...periods.map(heightOf)));
  const top = step * STEP_COUNT;
  const filled = periods.filter(({ figures }) =>
    series.some(({ valueIn }) => valueIn(figures) !== undefined),
  );
  const tabStop = filled.find(({ from }) => from === focusedFrom) ?? filled.at(-1);
  const readings = ({ figures }: Period) =>
    series.flatMap((one) => {
      const value = one.valueIn(figures);
      return value === undefined ? [] : [{ ...one, value }];
    });

  function column(period: Period) {
    const { from, to } = period;
    const when = formatPeriod(from, to);
    const summary = readings(period).map(({ label, value }) => `${label} ${format(value)}`);
    return (
      <div
        key={from}
        className={from === pointedFrom ? "period pointed" : "period"}
        onPointerEnter={() => setPointedFrom(from)}
        onFocus={() => {
          setPointedFrom(from);
          setFocusedFrom(from);
        }}
      >
        {summary.length > 0 && (
          <Link
            href={searchPath(machineArn, { from, to })}
            aria-label={`${when}: ${summary.join(", ")}`}
            tabIndex={period === tabStop ? 0 : -1}
          />
        )}
        {readings(period).map(
          ({ id, label, status, value }) =>
            status && (
              <Link
                key={id}
                href={searchPath(machineArn, { from, to, status })}
                aria-label={`${label} ${format(value)}, ${when}`}
                tabIndex={-1}
                data-series={id}
                style={{ height: percent(value / top) }}
              />
            ),
        )}
      </div>
    );
  }

  function onKeyDown(event: KeyboardEvent<HTMLElement>): void {
    if (event.key === "Escape") setPointedFrom(undefined);
    const next = linkAfterKey(event);
    if (!next) return;
    event.preventDefault();
    next.focus();
  }

  const pointedIndex = periods.findIndex(({ from }) => from === pointedFrom);
  const pointed = periods[pointedIndex];
  const side =
    pointedIndex < periods.length / 2
      ? { left: percent((pointedIndex + 1) / periods.length) }
      : { right: percent(1 - pointedIndex / periods.length) };
  return (
    <section className="card chart" aria-label={title}>
      <div className="row spread">
        <h3>{title}</h3>
        <ul className="legend">
          {series.map((one) => (
            <li key={one.id}>
              <Swatch series={one} /> {one.label}
            </li>
          ))}
        </ul>
      </div>
      <div className="plot">
        <div className="value-axis" aria-hidden>
          {Array.from({ length: STEP_COUNT + 1 }, (_, index) => (
            <span key={index} style={{ bottom: percent(index / STEP_COUNT) }}>
              <small>{index === 0 ? 0 : filled.length > 0 && format(index * step)}</small>
            </span>
          ))}
        </div>
        <div
          className="periods"
          onKeyDown={onKeyDown}
          onPointerLeave={() => setPointedFrom(undefined)}
          onBlur={() => setPointedFrom(undefined)}
        >
          {periods.map(column)}
        </div>
        <svg viewBox={`0 0 ${periods.length} 1`} preserveAspectRatio="none" aria-hidden>
          {lines.map(({ id, valueIn }) => (
            <Line key={id} id={id} values={periods.map(({ figures }) => valueIn(figures))} top={top} />
          ))}
        </svg>
        <div className="time-axis" aria-hidden>
          {timeTicks(periods[0]?.from ?? 0, periods.at(-1)?.to ?? 0).map(({ share, label }) => (
            <small key={share} style={{ left: percent(share) }}>
              {label}
            </small>
          ))}
        </div>
        {filled.length === 0 && <p className="blank muted">{blank}</p>}
        {pointed && (
          <div className="card readout" role="tooltip" aria-label="Values" style={side}>
            <strong>{formatPeriod(pointed.from, pointed.to)}</strong>
            {readings(pointed).map((one) => (
              <span key={one.id} className="row tight">
                <Swatch series={one} /> {one.label} <b className="figure">{format(one.value)}</b>
              </span>
            ))}
            {readings(pointed).length === 0 && <small>None</small>}
            {pointed === periods.at(-1) && <small>Still under way</small>}
          </div>
        )}
      </div>
    </section>
  );
}

/** Left and right go from period to period, and up and down through the parts of a bar. */
function linkAfterKey({ key, target, currentTarget }: KeyboardEvent<HTMLElement>): HTMLElement | undefined {
  const link = target as HTMLElement;
  const firsts = [...currentTarget.querySelectorAll<HTMLElement>(".period > :first-child")];
  const index = firsts.findIndex(({ parentElement }) => parentElement === link.parentElement);
  const moves: Partial<Record<string, Element | null>> = {
    ArrowLeft: firsts[index - 1] ?? link,
    ArrowRight: firsts[index + 1] ?? link,
    ArrowUp: link.nextElementSibling ?? link,
    ArrowDown: link.previousElementSibling ?? link,
    Home: firsts[0],
    End: firsts.at(-1),
  };
  return moves[key] as HTMLElement | undefined;
}

function Swatch({ series: { id, status } }: { series: Series }) {
  if (status) return <span className="swatch" data-series={id} />;
  return (
    <svg className="line-swatch" data-series={id} aria-hidden>
      <path className="stroke" d="M1 5H17" />
    </svg>
  );
}

/** It breaks where a period has no value. A value with no neighbour is a dot. */
function Line({ id, values, top }: { id: string; values: (number | undefined)[]; top: number }) {
  let [stroke, dots] = ["", ""];
  values.forEach((value, index) => {
    if (value === undefined) return;
    const point = `${index + 0.5} ${1 - value / top}`;
    const isJoined = values[index - 1] !== undefined;
    stroke += `${isJoined ? "L" : "M"}${point}`;
    if (!isJoined && values[index + 1] === undefined) dots += `M${point}h0`;
  });
  return (
    <g data-series={id}>
      <path className="stroke" d={stroke} />
      <path className="dots" d={dots} />
    </g>
  );
}
