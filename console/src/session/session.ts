// Who this tab is signed in as, and what tabs tell each other about that.
import { paths, withQuery } from "../app/paths";
import { randomId } from "../lib/ids";
import { closeStorage, forget, saved } from "../lib/storage";
import { createStore } from "../lib/store";

export interface Login {
  /** It outlasts renewals, so that the tabs which share a login take each other's. */
  id: string;
  token: string;
  isLasting: boolean;
  /** Set if the token came from the OIDC provider. */
  oidc?: { subject: string; refreshToken?: string; renewAt: number };
}

interface Session {
  login?: Login;
  mustSignIn?: boolean;
  /** What the server said of the last token. */
  refusal?: string;
}

/** With no `login`, a renewal has failed. */
export interface News {
  id: string | undefined;
  login?: Login;
}

const inThisTab = saved<Login>("sessionStorage", "login");
const inThisBrowser = saved<Login>("localStorage", "login");
/** For the sign-in page, which alone can ask the provider to end it. */
export const endedLogin = saved<Login>("sessionStorage", "ended-login");

// Each sign-out has an id, so that a tab which slept through one learns of it when it loads again.
const lastSignOut = saved<string>("localStorage", "sign-out");
const seenSignOut = saved<string>("sessionStorage", "sign-out");
const signOutAtLoad = lastSignOut.read();
if (seenSignOut.read() !== signOutAtLoad) forget("sessionStorage");
seenSignOut.write(signOutAtLoad);

export const session = createStore<Session>({ login: inThisTab.read() ?? inThisBrowser.read() });

export function signIn(login: Login): void {
  inThisTab.write(login.isLasting ? undefined : login);
  if (login.isLasting || inThisBrowser.read()?.id === session.get().login?.id)
    inThisBrowser.write(login.isLasting ? login : undefined);
  session.set({ login });
}

export const news = new BroadcastChannel("stepwell:login");
news.addEventListener("message", ({ data }: MessageEvent<News>) => {
  const { login, mustSignIn } = session.get();
  if (data.login && data.id === login?.id && (login ?? mustSignIn)) signIn(data.login);
});

/** Leaves only the theme in this browser, and signs out every tab. */
export function signOut(): void {
  const { login } = session.get();
  // First, so that the other tabs stop saving before they see their drafts go.
  lastSignOut.write(randomId());
  forget("sessionStorage");
  forget("localStorage", ["theme", "sign-out"]);
  seenSignOut.write(lastSignOut.read());
  if (login?.oidc) endedLogin.write(login);
  closeStorage();
  if (login?.oidc) location.assign(withQuery(paths.signIn, { leave: 1 }));
  else location.reload();
}

function followSignOut(): void {
  if (lastSignOut.read() === signOutAtLoad) return;
  closeStorage();
  forget("sessionStorage");
  location.reload();
}

lastSignOut.watch(followSignOut);
// Back and Forward can bring back a page as it was.
addEventListener("pageshow", followSignOut);
