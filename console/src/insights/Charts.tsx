import type { DescribeInsightsResponse } from "../api/generated";
import { formatNumber, sentenceCase } from "../lib/format";
import { countStep, durationStep } from "./axes";
import { Chart, type Series } from "./Chart";
import { formatMillis, OUTCOMES } from "./figures";

const ifAny = (count: number) => (count > 0 ? count : undefined);

const STARTS: Series = { id: "started", label: "Started", valueIn: ({ started }) => ifAny(started) };
const CLOSES = OUTCOMES.map(({ status, counter }): Series => ({
  id: counter,
  label: sentenceCase(status),
  status,
  valueIn: (figures) => ifAny(figures[counter]),
}));
const PERCENTILES: Series[] = [
  { id: "p50", label: "Median", valueIn: ({ durations }) => durations?.p50Millis },
  { id: "p90", label: "p90", valueIn: ({ durations }) => durations?.p90Millis },
  { id: "p99", label: "p99", valueIn: ({ durations }) => durations?.p99Millis },
];

export function Charts({ machineArn, insights }: { machineArn: string; insights: DescribeInsightsResponse }) {
  const { since = 0, periodSeconds } = insights;
  const periods = insights.periods.map((figures, index) => ({
    from: since + index * periodSeconds,
    to: since + (index + 1) * periodSeconds,
    figures,
  }));
  const counts = { machineArn, periods, format: formatNumber, stepFor: countStep };
  return (
    <div className="charts">
      <Chart
        {...counts}
        title="Starts and closes"
        series={[STARTS, ...CLOSES]}
        blank="None started or closed"
      />
      <Chart
        {...counts}
        title="Failures"
        series={CLOSES.filter(({ status }) => status !== "SUCCEEDED")}
        blank="No failures"
      />
      <Chart
        title="Duration"
        machineArn={machineArn}
        periods={periods}
        series={PERCENTILES}
        format={formatMillis}
        stepFor={durationStep}
        blank="None closed"
      />
    </div>
  );
}
