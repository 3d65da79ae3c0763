// Where an SDK builds its paths at run time, it is asked to build the same request. Nothing is sent.

import { isDeepStrictEqual } from "node:util";
import { Gitlab } from "@gitbeaker/core";
import { Routes } from "discord-api-types/v10";
import type { Call } from "./traffic.js";

type Options = ConstructorParameters<typeof Gitlab>[0];

async function gitLabRequest({ operation, params, request }: Call): Promise<unknown> {
  let made: unknown;
  const requesterFn = ({ url }: { url: string }): unknown => {
    const keep = (method: string) => async (endpoint: string, options: { body: unknown }) => {
      made = [method, `${url.split("/api/v4")[1]}/${endpoint}`, options.body];
      return { body: {}, headers: {}, status: 200 };
    };
    return { post: keep("POST"), put: keep("PUT") };
  };
  const api = new Gitlab({ token: "unused", host: "http://127.0.0.1", requesterFn } as Options);
  const [notes, discussions, emoji] = operation.includes("/issues/")
    ? [api.IssueNotes, api.IssueDiscussions, api.IssueNoteAwardEmojis]
    : [api.MergeRequestNotes, api.MergeRequestDiscussions, api.MergeRequestNoteAwardEmojis];
  const [project, iid, discussion, note] = [params[0], Number(params[1]), params[2], Number(params.at(-1))];
  const [body, edits] = [String(request?.body), operation.startsWith("PUT")];
  if (operation.endsWith("/award_emoji")) {
    await emoji.award(project, iid, note, String(request?.name));
  } else if (operation.includes("/discussions/")) {
    const id = decodeURIComponent(discussion);
    await (edits
      ? discussions.editNote(project, iid, id, note, { body })
      : discussions.addNote(project, iid, id, body));
  } else {
    await (edits ? notes.edit(project, iid, note, { body }) : notes.create(project, iid, body));
  }
  return made;
}

function discordPaths({ params: [first, second, third] }: Call): string[] {
  return [
    Routes.webhook(first, second),
    Routes.webhookMessage(first, second, third),
    Routes.channelMessages(first),
    Routes.channelMessage(first, second),
    Routes.channelMessageOwnReaction(first, second, decodeURIComponent(third)),
    Routes.channelTyping(first),
  ];
}

export async function agreesWithSdk(call: Call): Promise<boolean> {
  if (call.platform === "GitLab" && call.request) {
    return isDeepStrictEqual(await gitLabRequest(call), [call.operation.split(" ")[0], call.path, call.request]);
  }
  if (call.platform === "Discord" && call.operation !== "interaction") {
    return discordPaths(call).map(decodeURIComponent).includes(decodeURIComponent(call.path));
  }
  return true;
}
