// What the mocks of tests/two_way leave behind.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const PLATFORMS = ["GitHub", "GitLab", "Slack", "Telegram", "Discord"] as const;

export interface Call {
  platform: (typeof PLATFORMS)[number];
  operation: string;
  path: string;
  params: string[];
  /** Null if the mock did not accept it, or if it had no body. */
  request: Record<string, unknown> | null;
  status: number;
  answer: unknown;
}

/** One call of each shape: a long text or another id says nothing new about a type. */
export function readTraffic(folder: string): Call[] {
  const calls = readdirSync(folder).flatMap((file): Call[] => JSON.parse(readFileSync(join(folder, file), "utf8")));
  const blur = (key: string, value: unknown): unknown =>
    /^(text|body|ts|.*id|offset)$/.test(key) && typeof value !== "object" ? typeof value : value;
  const shorten = (_: string, value: unknown): unknown => (typeof value === "string" ? value.slice(0, 80) : value);
  const shapes = calls.map((call): [string, Call] => {
    const [request, answer] = JSON.parse(JSON.stringify([call.request, call.answer], shorten));
    const shape = JSON.stringify([call.platform, call.operation, call.status, request, answer], blur);
    return [shape, { ...call, request, answer }];
  });
  return [...new Map(shapes).values()];
}
