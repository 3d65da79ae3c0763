// Writes the traffic out as TypeScript, one call to a line, and has tsc judge it. Copies with a wrong field go
// with it, and the check fails unless each of those is caught.

import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { agreesWithSdk } from "./paths.js";
import { type Call, PLATFORMS, readTraffic } from "./traffic.js";

const isTable = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

function statement({ platform, operation, request, status, answer }: Call): string {
  const exchange = `P.${platform}<${JSON.stringify(operation)}, ${status}>`;
  const failed = status >= 300 || (isTable(answer) && answer.ok === false);
  const answerType = failed ? `P.Failure["${platform}"]` : `P.Some<${exchange}["answer"]>`;
  const claim = (value: unknown, type: string): string =>
    isTable(value) ? `(${JSON.stringify(value)}) satisfies ${type};` : "";
  return claim(request, `${exchange}["request"]`) + claim(answer, answerType);
}

/** Each call's fault, if it has one. */
async function judge(calls: Call[]): Promise<(string | undefined)[]> {
  const lines = ['import type * as P from "../src/published.js";', ...calls.map(statement)];
  writeFileSync("build/calls.ts", lines.join("\n"));
  const compilerOptions = { noEmit: true, rootDir: ".." };
  const project = { extends: "../tsconfig.json", compilerOptions, include: [], files: ["calls.ts"] };
  writeFileSync("build/tsconfig.json", JSON.stringify(project));
  const tsc = spawnSync("tsc", ["--project", "build", "--pretty", "false"], { encoding: "utf8", maxBuffer: 1 << 28 });
  if (tsc.error) throw tsc.error;
  const errors = tsc.stdout.split("\n");
  const faults = calls.map(async (call, index) => {
    const error = errors.find((line) => line.startsWith(`build/calls.ts(${index + 2},`));
    return error ?? ((await agreesWithSdk(call)) ? undefined : "the SDK makes a different request");
  });
  return Promise.all(faults);
}

/** The call with an unknown field, and with each of its fields in turn given a value of the wrong type. */
function spoil(call: Call): Call[] {
  const wrong = (table: Record<string, unknown>): Record<string, unknown>[] =>
    ["no_such_field", ...Object.keys(table)].map((key) => ({ ...table, [key]: [[0.5]] }));
  const requests = call.request ? wrong(call.request).map((request) => ({ ...call, request })) : [];
  const answers = isTable(call.answer) && call.request ? wrong(call.answer).map((answer) => ({ ...call, answer })) : [];
  return [...requests, ...answers];
}

const calls = readTraffic(process.argv[2]);
const accepted = calls.filter((call) => call.request);
const operations = new Map(accepted.map((call) => [call.platform + call.operation, call]));
const spoilt = [...operations.values()].flatMap(spoil);
const faults = await judge([...calls, ...spoilt]);

const problems = [
  ...PLATFORMS.filter((name) => !accepted.some((call) => call.platform === name)).map((name) => `no traffic: ${name}`),
  ...calls.flatMap((call, index) => (faults[index] ? `${JSON.stringify(call)}\n  ${faults[index]}` : [])),
  ...spoilt.flatMap((call, index) => (faults[calls.length + index] ? [] : `not caught: ${JSON.stringify(call)}`)),
];
if (problems.length > 0) {
  console.error(problems.join("\n"));
  process.exit(1);
}
console.log(`${calls.length} distinct calls fit the published types, and all ${spoilt.length} spoilt copies fail.`);
