import { expect, test } from "vitest";
import { parse } from "yaml";

import { compactJson } from "../lib/json";
import { fromYaml, spacedOffsets, toYaml } from "./formats";

test("any string comes back from YAML as it was", () => {
  const pieces = [
    "",
    " ",
    "a",
    "1",
    "true",
    "#",
    ": ",
    "- ",
    "\n",
    "\t",
    "\u0085",
    "'",
    '"',
    "{% x %}",
    "*",
    "---",
    "😀",
  ];
  const strings = pieces.flatMap((one) => pieces.flatMap((two) => pieces.map((three) => one + two + three)));
  const value = strings.map((text) => ({ [text]: text }));
  expect(parse(toYaml(JSON.stringify(value)))).toEqual(value);
}, 60_000);

test("only what could be misread is quoted", () => {
  expect(toYaml('{"Next": "Add up", "1": [1.10, "1.10", "no", null, {}]}')).toBe(
    'Next: Add up\n"1":\n  - 1.10\n  - "1.10"\n  - "no"\n  - null\n  - {}\n',
  );
});

test("a number keeps its spelling, through an alias too, if JSON has that spelling", () => {
  expect(fromYaml("a: &n [1e3, 0x10]\nb: *n", '{"a":[1000.0,16],"b":[1000.0,16]}')).toBe(
    '{"a":[1e3,16],"b":[1e3,16]}',
  );
});

test("a place in compact JSON is found in the spaced text", () => {
  const spaced = '{\n  "a b": [ ],\n  "c": 1\n}';
  const compact = compactJson(spaced);
  expect(spacedOffsets(spaced, compact)(compact.indexOf('"c"'))).toBe(spaced.indexOf('"c"'));
});
