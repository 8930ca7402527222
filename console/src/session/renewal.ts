// Renews an OIDC login in a hidden frame of the sign-in page, which alone may reach the provider.
import { paths, withQuery } from "../app/paths";
import { type News, news, session } from "./session";

/** A provider that wants a person shows its own page in the frame, and then no answer comes. */
const PATIENCE_MS = 15_000;
/** For the other tabs to hear of a renewal, since a provider may take each refresh token only once. */
const SETTLING_MS = 1000;
const DELAY_MAX_MS = 2 ** 31 - 1;

function renewInFrame(id: string): Promise<void> {
  const frame = document.createElement("iframe");
  Object.assign(frame, { hidden: true, src: withQuery(paths.signIn, { renew: id }) });
  return new Promise((resolve) => {
    const timer = setTimeout(finish, PATIENCE_MS);
    const hear = ({ data }: MessageEvent<News>) => data.id === id && finish();
    function finish(): void {
      clearTimeout(timer);
      news.removeEventListener("message", hear);
      frame.remove();
      resolve();
    }
    news.addEventListener("message", hear);
    document.body.append(frame);
  });
}

let underWay: Promise<void> | undefined;

/** Returns once the session has a new token, or is known to get none. */
export function renew(): Promise<void> {
  const { login } = session.get();
  if (!login?.oidc) return Promise.resolve();
  underWay ??= new Promise<void>((resolve) => {
    void navigator.locks.request(`stepwell:renewal:${login.id}`, async () => {
      if (session.get().login?.token === login.token) await renewInFrame(login.id);
      resolve();
      await new Promise((settled) => setTimeout(settled, SETTLING_MS));
    });
  }).finally(() => (underWay = undefined));
  return underWay;
}

/** Renews each token before it expires, until the returned function is called. */
export function keepRenewing(): () => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  function plan(): void {
    clearTimeout(timer);
    const { login, mustSignIn } = session.get();
    if (!login?.oidc || mustSignIn) return;
    timer = setTimeout(() => void renew(), Math.min(login.oidc.renewAt - Date.now(), DELAY_MAX_MS));
  }
  plan();
  const unsubscribe = session.subscribe(plan);
  return () => {
    unsubscribe();
    clearTimeout(timer);
  };
}
