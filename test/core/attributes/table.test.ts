import { expect, test } from "vitest";
import { decodeTable, pairsIn } from "../../../core/attributes/table.ts";

function read(body, options = {}, settings = {}) {
  const table = decodeTable(typeof body === "string" ? Buffer.from(body) : body, options, settings);
  if (!table.ok) return `${table.status} ${table.message}`;
  return table.rows.map(([source, values]) => ({
    source,
    ...Object.fromEntries(pairsIn(values).map(([index, value]) => [table.names[index], value])),
  }));
}

const expected = [
  { source: "007", site: "Tromsø", height: 1.5 },
  { source: "8", site: "Oslo", height: null },
];

test.each([
  ["CSV with an empty cell", "source,site,height\n007,Tromsø,1.5\n8,Oslo,\n"],
  ["CSV with NULL, and a short row", "source,site,height\r\n8,Oslo,NULL\r\n8,Oslo\r\n007,Tromsø,1.5"],
  ["a European spreadsheet", "\ufeffSensors;;;\n\nSource;site;height;\n007;Tromsø;1,5;\n8;Oslo;;\n;;;\n"],
  ["another usual name for the source", "site\tsensor_id\theight\nTromsø\t007\t1.5\nOslo\t8\t\n"],
  ["JSON", '[{"source": "007", "site": "Tromsø", "height": 1.5}, {"source": 8, "site": "Oslo", "height": null}]'],
])("%s", (_, body) => expect(read(body)).toEqual(expected));

test("line protocol and SenML, without their times and measurements", () => {
  expect(read("places,source=a,site=oslo floor=2i 1700000000000000000")).toEqual([
    { source: "a", site: "oslo", floor: 2 },
  ]);
  expect(read('[{"bn": "a", "bt": 1700000000, "n": "site", "vs": "oslo"}]')).toEqual([{ source: "a", site: "oslo" }]);
});

test("the stream's settings apply where a table may share them", () => {
  const settings = { sourceField: "mac", encoding: "windows-1252", delimiter: "|", columns: ["v"], timeField: "built" };
  const row = { source: "a", site: "Tromsø", built: 1999 };
  for (const text of ["mac|site|built\na|Tromsø|1999", "source,site,built\na,Tromsø,1999"])
    expect(read(Buffer.from(text, "latin1"), {}, settings)).toEqual([row]);
  expect(read("a,oslo", { columns: ["id", "site"], sourceField: "id" })).toEqual([{ source: "a", site: "oslo" }]);
});

test("a title as wide as a table of text is not its header, and a meter may be called Total", () => {
  expect(read("Meters,by Ann\nsource,site\nTotal,oslo")).toEqual([{ source: "Total", site: "oslo" }]);
});

test("a code with leading zeros and a phone number stay text", () => {
  expect(read("source,zip,n,sim,offset\na,0150,0,+4712345678,+2")).toEqual([
    { source: "a", zip: "0150", n: 0, sim: "+4712345678", offset: 2 },
  ]);
});

test.each([
  ["name,site\na,oslo", /^400 Line 2: There is no "source" column among "name", "site"/],
  ["source,device,site\na,x,oslo\n,y,rome", /^400 Line 3: The row has no "source"/],
  ["source,site\na,oslo\na,rome", /^400 Line 3: "a" is given two values of "site"/],
  ['{"source": "a", "site": 1, "Site": 2}', /^400 Line 1: "a" is given two values/],
  ["source,area\na,1.1\nb,2.2\nTotal,3.3", /^400 Line 4: The row is the total/],
  ["source,time,site\na,2026-01-01,oslo", /^400 .* use the parameter from/],
  ["source,site\na,oslo\nb,rome,italy\nc,bern", /^400 Line 3: The row has 3 cells for 2 columns/],
  [JSON.stringify({ source: "a", note: "x".repeat(70_000) }), /^413 /],
  [
    JSON.stringify({ source: "a", list: Array(257).fill(1) }),
    /^413 The table has over 256 attributes\. Nothing was changed/,
  ],
])("refuses %#", (body, refusal) => expect(read(body)).toMatch(refusal));
