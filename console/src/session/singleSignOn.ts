// The errands of the sign-in page, each chosen by a parameter of its URL.
import { paths } from "../app/paths";
import { randomId } from "../lib/ids";
import type { Provider, Tokens } from "./oidc";
import { endedLogin, type News, news, session, signIn } from "./session";

export async function fetchProvider(): Promise<Provider | null> {
  return (await (await fetch("/sign-in.json")).json()) as Provider | null;
}

/** Only a page of this console, whatever the link said. */
export function ownPage(path: string | null): string {
  const url = new URL(path ?? "/", location.origin);
  return url.origin === location.origin && url.pathname !== paths.signIn ? url.href : "/";
}

const tell = (message: News) => news.postMessage(message);

async function load() {
  const [oidc, provider] = await Promise.all([import("./oidc"), fetchProvider()]);
  if (!provider) throw new Error("This server has no single sign-on.");
  return { oidc, provider };
}

/** Tells every tab the outcome, the frame's parent too. */
async function renewInFrame(query: URLSearchParams): Promise<void> {
  const { login } = session.get();
  if (!login?.oidc) return;
  const { id, isLasting, oidc: earlier } = login;
  try {
    const { oidc, provider } = await load();
    let tokens: Tokens | undefined;
    if (!query.has("renew")) tokens = (await oidc.redeem(provider, query))[1];
    else if (earlier.refreshToken)
      tokens = await oidc.refresh(provider, earlier.refreshToken).catch(() => undefined);
    if (!tokens) location.replace(await oidc.authorizationUrl(provider, { id, isLasting }, true));
    // Someone else may have logged in at the provider since.
    else tell({ id, login: tokens.oidc.subject === earlier.subject ? { ...login, ...tokens } : undefined });
  } catch {
    tell({ id });
  }
}

async function leave(): Promise<string> {
  const login = endedLogin.read();
  endedLogin.write(undefined);
  if (!login) return "/";
  const url = await load()
    .then(({ oidc, provider }) => oidc.logOut(provider, login))
    .catch(() => undefined);
  if (!url)
    throw new Error("You are signed out here, but the provider's login could not be ended. End it there.");
  return url;
}

/** Leaves the page, unless it fails. */
export async function singleSignOn(query: URLSearchParams): Promise<void> {
  if (window.parent === window) location.replace(await nextPage(query));
  else await renewInFrame(query);
}

async function nextPage(query: URLSearchParams): Promise<string> {
  if (query.has("leave")) return leave();
  const { oidc, provider } = await load();
  const isLasting = query.has("stay");
  if (query.has("to")) {
    const wishes = { id: undefined, isLasting, returnTo: ownPage(query.get("to")) };
    return oidc.authorizationUrl(provider, wishes);
  }
  if (query.has("again")) {
    const wishes = { id: query.get("login") ?? undefined, isLasting };
    return oidc.authorizationUrl(provider, wishes);
  }
  const [wishes, tokens] = await oidc.redeem(provider, query);
  const login = { ...tokens, id: wishes.id ?? randomId(), isLasting: wishes.isLasting };
  signIn(login);
  if (wishes.returnTo === undefined) {
    tell({ id: wishes.id, login });
    window.close();
  }
  return wishes.returnTo ?? "/";
}
