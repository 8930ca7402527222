// Which fields a state loses on the way from its input to its output, and at which step.
import type { DataFlowStep } from "../api/generated";
import { isObject, parseJson } from "../lib/json";

/** Their InputPath narrows what they pass on. Any other state's only narrows what its work is given. */
const WITHOUT_RESULT = ["Choice", "Wait", "Succeed"];

/** For each step, the paths of the fields that it drops. */
export function lostFields(steps: Pick<DataFlowStep, "name" | "value">[], stateType: unknown): string[][] {
  const towardsOutput = ["ResultPath", "OutputPath", "Output", "StateOutput"];
  if (WITHOUT_RESULT.includes(String(stateType))) towardsOutput.push("InputPath");
  // A catcher begins again from the state's input, so nothing before it takes effect.
  const catchIndex = steps.findIndex(({ name }) => name === "Catch");
  let carried = steps[0]?.value;
  return steps.map(({ name, value }, index) => {
    if (index < catchIndex) return [];
    if (name === "ResultSelector") return lostBetween(steps[index - 1]?.value, value);
    if (!towardsOutput.includes(name)) return [];
    const lost = lostBetween(carried, value);
    carried = value;
    return lost;
  });
}

function lostBetween(beforeText: string | undefined, afterText: string | undefined): string[] {
  if (beforeText === undefined || afterText === undefined || beforeText === afterText) return [];
  const [before, after] = [parseJson(beforeText), parseJson(afterText)];
  const present = new Set<string>();
  collect(after, "", present);
  const isPresent = ({ name, value }: Found) => value === after || present.has(signature(name, value));
  return lostUnder("", [{ name: "", value: before }], [after], isPresent).paths;
}

interface Found {
  name: string;
  value: unknown;
}

/** What shows that a field was only moved: an object or array is known by its content, and the rest by name too. */
function signature(name: string, value: unknown): string {
  const hasContent = typeof value === "object" && value !== null && Object.keys(value).length > 0;
  return JSON.stringify(hasContent ? [value] : [name, value]);
}

function collect(value: unknown, name: string, signatures: Set<string>): void {
  signatures.add(signature(name, value));
  for (const [, member] of membersOf({ name, value })) collect(member.value, member.name, signatures);
}

/** Each with the last part of its path. An array's elements share one, and take the array's name. */
function membersOf({ name, value }: Found): [string, Found][] {
  if (Array.isArray(value)) return value.map((element: unknown) => ["[*]", { name, value: element }]);
  return Object.entries(isObject(value) ? value : {}).map(([key, member]) => [
    `.${key}`,
    { name: key, value: member },
  ]);
}

function byPart(values: Found[]): Map<string, Found[]> {
  const groups = new Map<string, Found[]>();
  for (const [part, member] of values.flatMap(membersOf)) {
    if (!groups.has(part)) groups.set(part, []);
    groups.get(part)?.push(member);
  }
  return groups;
}

/** `before` and `after` are all the values at `path`. A field that is lost whole is named without its members. */
function lostUnder(
  path: string,
  before: Found[],
  after: unknown[],
  isPresent: (found: Found) => boolean,
): { paths: string[]; isWhole: boolean } {
  if (after.length === 0 && before.some(isPresent)) return { paths: [], isWhole: false };
  const remaining = byPart(after.map((value) => ({ name: "", value })));
  const members = [...byPart(before)].map(([part, values]) =>
    lostUnder(path + part, values, remaining.get(part)?.map(({ value }) => value) ?? [], isPresent),
  );
  const isWhole = after.length === 0 && members.every((member) => member.isWhole);
  return { paths: isWhole ? [path.replace(/^\./, "")] : members.flatMap(({ paths }) => paths), isWhole };
}
