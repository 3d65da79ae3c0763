// Requests signed by the platforms' own libraries, so that no mistake is made on both sides alike.

import assert from "node:assert/strict";
import { test } from "node:test";
import { sign } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";
import { comment } from "./github.js";
import { route, Site } from "./site.js";

const secret = `whsec_${Buffer.from("a secret of thirty-two bytes....").toString("base64")}`;
const WORDS = "café ☕ 1234";

const platforms = {
  github: {
    payload: comment(WORDS),
    headers: async (body) => ({ "x-hub-signature-256": await sign(secret, body), "x-github-event": "issue_comment" }),
  },
  stripe: {
    payload: { id: "evt_1", type: "invoice.payment_failed", data: { object: { description: WORDS } } },
    headers: (payload) => ({ "stripe-signature": Stripe.webhooks.generateTestHeaderString({ payload, secret }) }),
  },
  "standard-webhooks": {
    payload: { type: "order.created", data: { note: WORDS } },
    headers(body) {
      const now = new Date();
      return {
        "webhook-id": "msg_1",
        "webhook-timestamp": String(Math.floor(now / 1000)),
        "webhook-signature": new Webhook(secret).sign("msg_1", now, body),
      };
    },
  },
};

for (const [provider, platform] of Object.entries(platforms)) {
  test(`${provider}: accepted as signed, and refused after one changed byte`, async (t) => {
    const site = Site.of(t);
    site.write("secret", secret);
    site.configure(route("hook", provider));
    await site.serve();
    const body = JSON.stringify(platform.payload, null, 2);
    const headers = { "content-type": "application/json", ...(await platform.headers(body)) };

    assert.equal((await site.post("hook", body.replace("1234", "1235"), headers)).status, 401);
    assert.deepEqual(await site.json("events"), []);
    assert.equal((await site.post("hook", body, headers)).status, 200);
    const [event] = await site.json("events");
    assert.equal(event.state, "queued");
    assert.ok(event.content.includes(WORDS), event.content);
  });
}
