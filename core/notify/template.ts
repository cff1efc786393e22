import Mustache, { type TemplateSpans } from "mustache";
import { limits } from "../protocol/limits.ts";
import { suggest } from "../sql/suggest.ts";

/** Gets a template's output in order. Only `literal` text is the author's own. */
export interface TemplateOutput {
  literal(text: string): string;
  /** `encoded` is true if the tag asks for the value as part of a URL. */
  value(value: unknown, encoded: boolean): string;
}

/** `{{encoded.group.site}}` is `{{group.site}}`, percent-encoded. */
const encodedPrefix = "encoded.";
const valueNameOf = (tag: string) => (tag.startsWith(encodedPrefix) ? tag.slice(encodedPrefix.length) : tag);

/**
 * A Mustache template. The library only parses it: its own renderer follows prototypes, calls the functions that it
 * finds there, and has no bound on the work of nested sections.
 */
export class Template {
  readonly #spans: TemplateSpans;

  /** Throws if the syntax is wrong. */
  constructor(source: string) {
    // The library's default writer would cache every template for good.
    this.#spans = new Mustache.Writer().parse(source);
  }

  /** Why it may not be saved. `view` must have every name that a tag may use. */
  whyRefused(view: object): string | undefined {
    return refusalIn(this.#spans, 0, [view]);
  }

  /** Undefined if it takes too many steps, or makes too much text. */
  render(view: object, output: TemplateOutput): string | undefined {
    let [text, steps] = ["", 0];
    const renderSpans = (spans: TemplateSpans, scopes: unknown[]): boolean =>
      ++steps <= limits.templateStepsMax &&
      spans.every((span) => {
        const [kind, name] = span;
        if (kind === "text") text += output.literal(name);
        else if (kind === "name")
          text += output.value(lookUp(valueNameOf(name), scopes), name.startsWith(encodedPrefix));
        else if (kind === "#" || kind === "^") {
          const value = lookUp(name, scopes);
          const items = Array.isArray(value) ? value : value ? [value] : [];
          if (kind === "^")
            return items.length > 0 ? ++steps <= limits.templateStepsMax : renderSpans(childrenOf(span), scopes);
          if (!items.every((item) => renderSpans(childrenOf(span), [...scopes, item]))) return false;
        }
        return ++steps <= limits.templateStepsMax && text.length <= limits.templateOutputCharactersMax;
      });
    return renderSpans(this.#spans, [view]) ? text : undefined;
  }
}

const childrenOf = (section: TemplateSpans[number]) => section[4] as TemplateSpans;

function refusalIn(spans: TemplateSpans, depth: number, scopes: unknown[]): string | undefined {
  if (depth > limits.templateNestingMax) return `nests more than ${limits.templateNestingMax} sections`;
  for (const span of spans) {
    const [kind, tag] = span;
    if (kind === ">") return "has a partial, and there are none";
    if (kind === "&") return "has an unescaped tag: write {{name}}, since every value is escaped";
    if (kind !== "name" && kind !== "#" && kind !== "^") continue;
    const name = kind === "name" ? valueNameOf(tag) : tag;
    const value = lookUp(name, scopes);
    // What the items of a list hold is not known until there is one.
    if (value === undefined && !scopes.some(Array.isArray))
      return `has an unknown name at character ${span[2] + 1}: ${name}.${hintFor(name, scopes)}`;
    if (kind === "name") continue;
    const refusal = refusalIn(childrenOf(span), depth + 1, kind === "#" ? [...scopes, value] : scopes);
    if (refusal) return refusal;
  }
  return undefined;
}

/** The nearest name, or else all of them. */
function hintFor(name: string, scopes: unknown[]): string {
  const names = [...new Set(scopes.flatMap(namesIn))];
  const inFull = names.find((each) => each.endsWith(`.${name}`));
  return suggest(inFull ?? name, names) || ` The names are ${names.join(", ")}`;
}

function namesIn(scope: unknown): string[] {
  if (typeof scope !== "object" || scope === null || Array.isArray(scope)) return [];
  return Object.entries(scope).flatMap(([key, value]) => [key, ...namesIn(value).map((name) => `${key}.${name}`)]);
}

const has = (scope: unknown, key: string): scope is Record<string, unknown> =>
  typeof scope === "object" && scope !== null && Object.hasOwn(scope, key);

/** Finds a name in the innermost scope that has its first part. */
function lookUp(name: string, scopes: unknown[]): unknown {
  if (name === ".") return scopes.at(-1);
  const path = name.split(".");
  let value = scopes.findLast((scope) => has(scope, name) || has(scope, path[0]!));
  for (const [index, key] of path.entries()) {
    // A column's own name may hold dots.
    const rest = path.slice(index).join(".");
    if (has(value, rest)) return value[rest];
    if (!has(value, key)) break;
    value = value[key];
  }
  return undefined;
}
