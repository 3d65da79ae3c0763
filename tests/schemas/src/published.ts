// Each operation of the mocks, tied to the types that its platform or that platform's main SDK publishes.

import type { AwardEmojiSchema, NoteSchema } from "@gitbeaker/core";
import type { ApiError, ApiMethods, ApiSuccess } from "@grammyjs/types";
import type { components, paths } from "@octokit/openapi-types";
import type * as WebApi from "@slack/web-api";
import type * as V10 from "discord-api-types/v10";

/** A mock gives only some of an answer's fields, but each must exist and have its published type. */
export type Some<T> = T extends object ? { [K in keyof T]?: Some<T[K]> } : T;

/** Without the index signature that would let any field through. */
type Named<T> = { [K in keyof T as string extends K ? never : K]: T[K] };
type Exchange<Request, Answer> = { request: Request; answer: Answer };
type JsonOf<T> = T extends { content: { "application/json": infer Body } } ? Body : never;

/** The method, the path and the status are looked up too, so a wrong one finds nothing. */
export type GitHub<Operation, Status> = Operation extends `${infer Method} ${infer Path extends keyof paths}`
  ? paths[Path][Lowercase<Method> & keyof paths[Path]] extends { requestBody?: infer Body; responses: infer Answers }
    ? Exchange<JsonOf<Body>, JsonOf<Answers[Status & keyof Answers]>>
    : never
  : never;

/** This SDK takes a request's fields as arguments, so paths.ts compares the requests that it makes. */
export type GitLab<Operation, _Status> = Exchange<
  unknown,
  Operation extends `${string}/award_emoji` ? Named<AwardEmojiSchema> : Named<NoteSchema>
>;

type SlackMethods = {
  "POST /chat.postMessage": Exchange<WebApi.ChatPostMessageArguments, WebApi.ChatPostMessageResponse>;
  "POST /chat.update": Exchange<WebApi.ChatUpdateArguments, WebApi.ChatUpdateResponse>;
  "POST /reactions.add": Exchange<WebApi.ReactionsAddArguments, WebApi.ReactionsAddResponse>;
};
export type Slack<Operation extends keyof SlackMethods, _Status> = SlackMethods[Operation];

type Bot = ApiMethods<never>;
export type Telegram<Operation, _Status> = Operation extends `POST /{bot}/${infer Method extends keyof Bot}`
  ? Exchange<Parameters<Bot[Method]>[0], ApiSuccess<ReturnType<Bot[Method]>>>
  : never;

type DiscordRoutes = {
  "POST /webhooks/{application}/{token}": Exchange<
    V10.RESTPostAPIInteractionFollowupJSONBody,
    V10.RESTPostAPIInteractionFollowupResult
  >;
  "PATCH /webhooks/{application}/{token}/messages/{message}": Exchange<
    V10.RESTPatchAPIInteractionFollowupJSONBody,
    V10.RESTPatchAPIInteractionFollowupResult
  >;
  "POST /channels/{channel}/messages": Exchange<
    V10.RESTPostAPIChannelMessageJSONBody,
    V10.RESTPostAPIChannelMessageResult
  >;
  "PATCH /channels/{channel}/messages/{message}": Exchange<
    V10.RESTPatchAPIChannelMessageJSONBody,
    V10.RESTPatchAPIChannelMessageResult
  >;
  "PUT /channels/{channel}/messages/{message}/reactions/{emoji}/@me": Exchange<never, never>;
  "POST /channels/{channel}/typing": Exchange<never, never>;
  interaction: Exchange<V10.APIInteractionResponse, never>;
};
export type Discord<Operation extends keyof DiscordRoutes, _Status> = DiscordRoutes[Operation];

/** GitLab's SDK has no type for an error. */
export type Failure = {
  GitHub: components["schemas"]["basic-error"];
  GitLab: unknown;
  Slack: WebApi.ChatPostMessageResponse;
  Telegram: ApiError;
  Discord: V10.RESTError | V10.RESTRateLimit;
};
