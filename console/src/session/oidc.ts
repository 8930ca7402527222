// The authorization code flow with PKCE, refresh tokens and logout. They run only on the sign-in page, whose
// Content-Security-Policy alone lets a script call the provider.
import * as oauth from "oauth4webapi";

import { paths } from "../app/paths";
import { saved } from "../lib/storage";
import type { Login } from "./session";

export interface Provider {
  issuer: string;
  clientId: string;
  scope: string;
}

export interface Wishes {
  /** Of the login to make or to continue. */
  id: string | undefined;
  isLasting: boolean;
  /** Unset if other tabs wait for the login. */
  returnTo?: string;
}

/** How much of a token's life passes before it is renewed. */
const RENEWED_AFTER = 0.75;

const pending = (state: string | null) =>
  saved<Wishes & { verifier: string; nonce: string }>("sessionStorage", `sign-in:${state ?? ""}`);
/** Set from a sign-out until the next sign-in, in case the provider has kept its login. */
const mustAsk = saved<boolean>("localStorage", "must-ask");
const redirectUri = () => location.origin + paths.signIn;
const clientOf = (provider: Provider) => ({ client_id: provider.clientId });

/** The server takes an issuer on plain HTTP only if it is on loopback. */
// eslint-disable-next-line @typescript-eslint/no-deprecated
const transport = ({ issuer }: Provider) => ({ [oauth.allowInsecureRequests]: issuer.startsWith("http:") });

async function discover(provider: Provider): Promise<oauth.AuthorizationServer> {
  const issuer = new URL(provider.issuer);
  return oauth.processDiscoveryResponse(issuer, await oauth.discoveryRequest(issuer, transport(provider)));
}

function urlOf(endpoint: string, parameters: Record<string, string | undefined>): string {
  const url = new URL(endpoint);
  for (const [name, value] of Object.entries(parameters)) if (value) url.searchParams.set(name, value);
  return url.href;
}

export type Tokens = Required<Pick<Login, "token" | "oidc">>;

function tokensOf(response: oauth.TokenEndpointResponse, earlierRefreshToken?: string): Tokens {
  const claims = oauth.getValidatedIdTokenClaims(response);
  if (!claims || !response.id_token) throw new Error("The provider gave no ID token.");
  // By the token's own life, since this computer's clock may be wrong.
  const renewAt = Date.now() + (claims.exp - claims.iat) * 1000 * RENEWED_AFTER;
  const refreshToken = response.refresh_token ?? earlierRefreshToken;
  return { token: response.id_token, oidc: { subject: claims.sub, refreshToken, renewAt } };
}

/** `isSilent` tells the provider to show nothing, and to refuse if it has no login. */
export async function authorizationUrl(
  provider: Provider,
  wishes: Wishes,
  isSilent = false,
): Promise<string> {
  if (!isSecureContext) throw new Error("Single sign-on needs the console to be served over HTTPS.");
  const endpoint = (await discover(provider)).authorization_endpoint ?? "";
  const verifier = oauth.generateRandomCodeVerifier();
  const [state, nonce] = [oauth.generateRandomState(), oauth.generateRandomNonce()];
  pending(state).write({ ...wishes, verifier, nonce });
  return urlOf(endpoint, {
    response_type: "code",
    client_id: provider.clientId,
    redirect_uri: redirectUri(),
    scope: provider.scope,
    code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
    code_challenge_method: "S256",
    state,
    nonce,
    prompt: isSilent ? "none" : mustAsk.read() ? "login" : undefined,
  });
}

/** Trades the provider's answer for tokens. */
export async function redeem(provider: Provider, answer: URLSearchParams): Promise<[Wishes, Tokens]> {
  const state = answer.get("state");
  const request = pending(state).read();
  pending(state).write(undefined);
  if (!request || !state) throw new Error("This sign-in was not begun in this tab.");
  const [server, client] = [await discover(provider), clientOf(provider)];
  try {
    const response = await oauth.authorizationCodeGrantRequest(
      server,
      client,
      oauth.None(),
      oauth.validateAuthResponse(server, client, answer, state),
      redirectUri(),
      request.verifier,
      transport(provider),
    );
    const expected = { expectedNonce: request.nonce, requireIdToken: true };
    const tokens = tokensOf(await oauth.processAuthorizationCodeResponse(server, client, response, expected));
    mustAsk.write(undefined);
    return [request, tokens];
  } catch (error) {
    const isRefusal =
      error instanceof oauth.AuthorizationResponseError || error instanceof oauth.ResponseBodyError;
    throw isRefusal ? new Error(`The provider refused: ${error.error_description ?? error.error}`) : error;
  }
}

export async function refresh(provider: Provider, refreshToken: string): Promise<Tokens> {
  const [server, client] = [await discover(provider), clientOf(provider)];
  const response = await oauth.refreshTokenGrantRequest(
    server,
    client,
    oauth.None(),
    refreshToken,
    transport(provider),
  );
  return tokensOf(await oauth.processRefreshTokenResponse(server, client, response), refreshToken);
}

/** Revokes the refresh token, and gives the provider's page that ends its login, if it has one. */
export async function logOut(provider: Provider, { token, oidc }: Login): Promise<string | undefined> {
  mustAsk.write(true);
  const [server, client] = [await discover(provider), clientOf(provider)];
  if (oidc?.refreshToken && server.revocation_endpoint) {
    // Some providers let no page call this. Their login must end all the same.
    await oauth
      .revocationRequest(server, client, oauth.None(), oidc.refreshToken, transport(provider))
      .catch(() => undefined);
  }
  const parameters = { ...client, id_token_hint: token, post_logout_redirect_uri: redirectUri() };
  return server.end_session_endpoint && urlOf(server.end_session_endpoint, parameters);
}
