// A real OIDC provider, over HTTPS, which logs in any name with any password.
import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

import Provider from "oidc-provider";

import type { Stepwell } from "./stepwell";

const CERTIFY = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout - -out - -subj /CN=test
  -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE`;
const EVERYTHING = JSON.stringify({ Statement: { Effect: "Allow", Action: "*", Resource: "*" } });
const DAY = 86_400;

/** Restarts `stepwell` with TLS, trusting a new provider. */
export async function startProvider(stepwell: Stepwell, { givesRefreshTokens = false } = {}) {
  const [key = "", cert = ""] = execFileSync("openssl", CERTIFY.split(/\s+/), { stdio: "pipe" })
    .toString()
    .split(/(?=-----BEGIN CERTIFICATE)/);
  const server = createServer({ key, cert }).listen(0, "127.0.0.1");
  stepwell.closeLater(server);
  await once(server, "listening");
  const issuer = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;

  stepwell.write("tls.key", key);
  stepwell.write("tls.crt", cert);
  stepwell.write("all.json", EVERYTHING);
  await stepwell.start(
    `[[issuers]]
    url = "${issuer}"
    audience = "stepwell"
    ca_file = "tls.crt"
    name_claim = "email"
    console_client_id = "console"
    grants = [{ claims = { email = "*@example.com" }, policy = "all.json" }]
    [roles.stepwell]
    policy = "all.json"`,
    ["--tls-cert", "tls.crt", "--tls-key", "tls.key"],
  );

  const redirects = [`${stepwell.url}/sign-in`];
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const provider = new Provider(issuer, {
    clients: [
      {
        client_id: "console",
        token_endpoint_auth_method: "none",
        grant_types: ["authorization_code", "refresh_token"],
        redirect_uris: redirects,
        post_logout_redirect_uris: redirects,
      },
    ],
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: ["only for tests"] },
    claims: { email: ["email"], profile: ["name"] },
    conformIdTokenClaims: false,
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@example.com` }) }),
    issueRefreshToken: () => givesRefreshTokens,
    // So that only a revocation ends a refresh token.
    expiresWithSession: () => false,
    clientBasedCORS: (_, origin) => origin === stepwell.url,
    ttl: { IdToken: 3600, AccessToken: 3600, RefreshToken: DAY, Grant: DAY, Session: DAY, Interaction: DAY },
    // Its own pages load fonts from another host.
    features: {
      devInteractions: { enabled: false },
      revocation: { enabled: true },
      rpInitiatedLogout: {
        logoutSource(context, form) {
          context.body = `<!doctype html>${form}<button form="op.logoutForm" name="logout" value="yes">Log out</button>`;
        },
      },
    },
  });
  const events: string[] = [];
  provider.on("grant.success", ({ oidc }) => events.push(String(oidc.params?.grant_type)));
  provider.on("grant.error", (_, error) => events.push(error.message));
  provider.on("grant.revoked", () => events.push("revoked"));
  provider.on("end_session.success", () => events.push("logged out"));

  const answer = provider.callback();
  server.on("request", (request, response) => {
    if (!request.url?.startsWith("/interaction/")) return void answer(request, response);
    if (request.method === "GET") {
      response.writeHead(200, { "Content-Type": "text/html" });
      return void response.end('<form method="post"><input name="name" aria-label="Login"></form>');
    }
    void text(request).then(async (form) => {
      const accountId = new URLSearchParams(form).get("name") ?? "";
      const grant = new provider.Grant({ accountId, clientId: "console" });
      grant.addOIDCScope("openid profile email");
      const result = { login: { accountId }, consent: { grantId: await grant.save() } };
      await provider.interactionFinished(request, response, result);
    });
  });
  return { events };
}
