// Converts by the text, never through JavaScript's values, which round numbers and reorder keys.
import { type Document, isCollection, isScalar, Lexer, parse, parseDocument, visit } from "yaml";

import { compactJson, jsonProblem, prettyJson, tokensWithPaths } from "../lib/json";

export type Format = "json" | "yaml";

export const DEFINITION_BYTES_MAX = 1024 * 1024;
export const fits = (text: string): boolean => new TextEncoder().encode(text).length <= DEFINITION_BYTES_MAX;

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;
/** What some reader of YAML would take for other than a string. */
const AMBIGUOUS = /^([-+.\d<~=]|(true|false|null|yes|no|on|off|nan|inf|infinity)$)/i;
/** What YAML keeps only if it is escaped. */
const FRAGILE = /[\p{Cc}\p{Cs}\u2028\u2029\ufeff\ufffe\uffff]/u;

/** JSON is YAML too. With this schema, each scalar stays as it was written. */
const read = (text: string): Document => parseDocument(text, { schema: "failsafe", uniqueKeys: false });

export function toYaml(json: string): string {
  const document = read(compactJson(json));
  visit(document, (_, node) => {
    if (isCollection(node)) node.flow = false;
    if (!isScalar(node) || node.type === "PLAIN") return;
    const text = String(node.value);
    if (text && text === text.trim() && !AMBIGUOUS.test(text) && !FRAGILE.test(text)) node.type = undefined;
  });
  const escape = (letter: string) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
    .replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}

/** The server's reading of some YAML, with each number spelled as it is in the YAML. */
export function fromYaml(yaml: string, serversJson: string): string {
  let written: unknown;
  try {
    // The server has limited the aliases.
    written = parse(yaml, {
      schema: "failsafe",
      merge: true,
      maxAliasCount: -1,
      uniqueKeys: false,
      logLevel: "error",
    });
  } catch {
    return serversJson;
  }
  const child = (parent: unknown, key: string | number) =>
    (parent as Record<string, unknown> | undefined)?.[key];
  const tokens = Array.from(tokensWithPaths(serversJson), ([token, path]) => {
    const spelling = NUMBER.test(token) && path.reduce(child, written);
    const isSame =
      typeof spelling === "string" && NUMBER.test(spelling) && Number(spelling) === Number(token);
    return isSame ? spelling : token;
  });
  return tokens.join("");
}

/** A stored definition for the editor: as it was laid out, unless it is all on one line. */
export const laidOut = (json: string): string =>
  json.trim().includes("\n") ? json.replace(/\r\n?/g, "\n") : prettyJson(json);

/** JSON as it is checked and stored: without its spacing, if only that puts it past the limit. */
export const withinLimit = (json: string): string =>
  fits(json) || jsonProblem(json) ? json : compactJson(json);

/** Maps the offsets in `compactJson(spaced)` to those in `spaced`. */
export function spacedOffsets(spaced: string, compact: string): (offset: number) => number {
  const offsets = new Uint32Array(compact.length);
  for (let from = 0, to = 0; from < compact.length; from++, to++) {
    to = spaced.indexOf(compact.charAt(from), to);
    offsets[from] = to;
  }
  return (offset) => offsets[offset] ?? spaced.length;
}

export const isYamlDefinition = (text: string): boolean =>
  !/^\s*[{["]/.test(text) && /^ *(StartAt|States):(\s|$)/m.test(text);

export const hasComments = (yaml: string): boolean =>
  Array.from(new Lexer().lex(yaml)).some((token) => token.startsWith("#"));

/** Where the value at a path starts in the text. */
export function offsetOf(text: string, path: (string | number)[]): number | undefined {
  const node = read(text).getIn(path, true);
  return isCollection(node) ? node.range?.[0] : undefined;
}
