import Mustache, { type TemplateSpans } from "mustache";
import { limits } from "../protocol/limits.ts";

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
 * A Mustache template. The library only parses it: its own renderer follows prototypes, calls the functions that it finds
 * there, and has no bound on the work of nested sections.
 */
export class Template {
  readonly #spans: TemplateSpans;

  /** Throws if the syntax is wrong. */
  constructor(source: string) {
    // The library's default writer would cache every template for good.
    this.#spans = new Mustache.Writer().parse(source);
  }

  /** Why it may not be saved. `names` are what a tag outside every section can start with. */
  whyRefused(names: string[]): string | undefined {
    return refusalIn(this.#spans, 0, names);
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

function refusalIn(spans: TemplateSpans, depth: number, names: string[]): string | undefined {
  if (depth > limits.templateNestingMax) return `nests more than ${limits.templateNestingMax} sections`;
  for (const span of spans) {
    const [kind, name] = span;
    if (kind === ">") return "has a partial, and there are none";
    if (kind === "&") return "has an unescaped tag: write {{name}}, since every value is escaped";
    const isSection = kind === "#" || kind === "^";
    if (
      depth === 0 &&
      (isSection || kind === "name") &&
      name !== "." &&
      !names.includes(valueNameOf(name).split(".")[0]!)
    )
      return `has an unknown name at character ${span[2] + 1}; the names are ${names.join(", ")}`;
    const refusal = isSection && refusalIn(childrenOf(span), depth + 1, names);
    if (refusal) return refusal;
  }
  return undefined;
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
